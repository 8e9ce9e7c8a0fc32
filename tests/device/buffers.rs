//! Buffers: guards, parts, fills, copies, and the kinds of memory.

use falx::prelude::*;
use falx::testing::{each_device, skip};
use falx::{Error, Usm};

#[test]
fn the_host_and_the_device_see_each_others_writes() {
    each_device(|queue| {
        let mut a: Buffer<u32> = (0..10).collect();
        let mut b = Buffer::<u32>::zeroed(10)?;
        queue.fill_range(&mut a, 1..3, 77)?;
        a.write()?[0] = 55;
        queue.copy_range(&a, ..4, &mut b, 5)?;
        b.write_from(1, &[8, 9])?;
        queue.fill_range(&mut b, 9.., 1)?;
        let mut part = [0; 3];
        b.read_into(5, &mut part)?;
        assert_eq!((part, b.get(9)?), ([55, 77, 77], 1));
        assert_eq!(*b.read()?, [0, 8, 9, 0, 0, 55, 77, 77, 3, 1]);
        queue.copy(&b, &mut a)?;
        assert_eq!(a.to_vec()?, b.to_vec()?);
        Ok(())
    });
}

#[test]
fn elements_of_any_size_are_filled() {
    fn check<T: DeviceCopy + PartialEq + std::fmt::Debug>(queue: &Queue, old: T, new: T) -> falx::Result<()> {
        for len in [1, 7, 100_003] {
            let mut buffer = Buffer::from(vec![old; len]);
            queue.fill_range(&mut buffer, 1.., new)?;
            let elements = buffer.read()?;
            assert!(elements[0] == old && elements[1..].iter().all(|element| *element == new), "{new:?} x {len}");
        }
        Ok(())
    }
    each_device(|queue| {
        check(queue, 1u8, 2)?;
        check(queue, 1.0f64, -2.5)?;
        check(queue, [0u8; 3], [1, 2, 3])?;
        check(queue, [0u32; 4], [1, 2, 3, 4])?;
        check(queue, [0u32; 9], [7; 9])
    });
}

#[test]
fn reused_memory_starts_as_zeros() {
    each_device(|queue| {
        for (len, is_early) in [(5, false), (300_000, true), (5, true), (300_000, false), (300_000, true)] {
            let (mut buffer, mut copy) = (Buffer::<u8>::zeroed(len)?, Buffer::<u8>::zeroed(len)?);
            if is_early {
                queue.upload(&buffer)?;
            }
            queue.copy(&buffer, &mut copy)?;
            assert!(copy.read()?.iter().all(|&byte| byte == 0));
            queue.fill(&mut buffer, 0xff)?;
            queue.fill(&mut copy, 0xff)?;
            assert_eq!(buffer.read()?[len - 1], 0xff);
            queue.wait()?;
        }
        Ok(())
    });
}

#[test]
fn empty_buffers_work() {
    each_device(|queue| {
        let (a, mut b) = (Buffer::<u64>::from(vec![]), Buffer::<u64>::zeroed(0)?);
        queue.fill(&mut b, 1)?;
        queue.copy(&a, &mut b)?;
        queue.upload(&a)?;
        queue.download(&b)?.wait()?;
        assert!(b.to_vec()?.is_empty() && b.write()?.is_empty() && b.split_off(0)?.is_empty());
        Ok(())
    });
}

#[test]
fn parts_past_the_end_are_refused_and_change_nothing() {
    each_device(|queue| {
        let (mut a, b) = (Buffer::from([1u8, 2, 3]), Buffer::from([9u8; 4]));
        let message = a.write_from(2, &[0, 0]).unwrap_err().to_string();
        assert_eq!(message, "2 elements from index 2 do not fit a buffer of 3");
        assert!(a.read_into(usize::MAX, &mut [0]).is_err() && a.get(3).is_err() && a.split_off(4).is_err());
        assert!(queue.fill_range(&mut a, ..=usize::MAX, 0).is_err() && queue.fill_range(&mut a, 4.., 0).is_err());
        assert!(queue.copy(&b, &mut a).is_err() && queue.copy_range(&b, 1.., &mut a, 1).is_err());
        assert_eq!(a.to_vec()?, [1, 2, 3]);
        Ok(())
    });
}

#[test]
fn an_impossible_allocation_is_an_error() {
    each_device(|queue| {
        for len in [usize::MAX, 1 << 56] {
            assert!(matches!(Buffer::<u32>::zeroed(len), Err(Error::OutOfMemory { .. })));
            assert!(Buffer::<u32>::pinned(queue, len).is_err() && Buffer::<u32>::usm(queue, Usm::Device, len).is_err());
        }
        Ok(())
    });
}

#[test]
fn split_parts_are_written_by_two_queues_and_joined_without_a_copy() {
    each_device(|queue| {
        let other = Queue::on(&Device::host())?;
        let mut front = Buffer::<u16>::zeroed(1001)?;
        queue.fill(&mut front, 1)?;
        let start = front.read()?.as_ptr();
        let mut back = front.split_off(333)?;
        other.fill_range(&mut front, 1.., 2)?;
        queue.fill_range(&mut back, 1.., 3)?;
        front.append(&mut back)?;
        assert_eq!(*front.read()?, [&[1][..], &[2; 332], &[1], &[3; 667]].concat());
        assert!(back.is_empty() && front.read()?.as_ptr() == start);

        front.append(&mut Buffer::from([4]))?;
        assert_eq!(front.read()?[1000..], [3, 4]);
        Ok(())
    });
}

#[test]
fn a_device_that_shares_memory_works_on_the_vector_itself() {
    each_device(|queue| {
        if !queue.device().shares_host_memory()? {
            return skip(queue, "the device has memory of its own");
        }
        let mut vec = vec![0u32; 1001];
        let start = vec.as_mut_ptr();
        let mut buffer = Buffer::from(vec);
        queue.fill(&mut buffer, 5)?.wait()?;
        // SAFETY: the buffer keeps the vector's memory, and no command is using it.
        assert_eq!(unsafe { start.add(1000).read() }, 5);
        Ok(())
    });
}

fn round_trip(queue: &Queue, mut buffer: Buffer<u32>) -> falx::Result<()> {
    let mut plain = Buffer::from([1, 2, 3, 4]);
    buffer.write()?[1] = 7;
    queue.upload(&buffer)?;
    queue.copy_range(&buffer, ..2, &mut plain, 0)?;
    queue.fill_range(&mut buffer, ..1, 6)?;
    queue.copy_range(&plain, 1..3, &mut buffer, 2)?;
    queue.download(&buffer)?;
    assert_eq!((&*buffer.read()?, &*plain.read()?), (&[6, 7, 7, 3][..], &[0, 7, 3, 4][..]));
    Ok(())
}

#[test]
fn pinned_buffers_work_like_others() {
    each_device(|queue| round_trip(queue, Buffer::pinned(queue, 4)?));
}

#[test]
fn unified_shared_memory_works_like_other_buffers() {
    each_device(|queue| {
        [Usm::Device, Usm::Host, Usm::Shared].into_iter().try_for_each(|kind| match Buffer::usm(queue, kind, 4) {
            Err(error @ Error::Unsupported { .. }) => skip(queue, error),
            buffer => round_trip(queue, buffer?),
        })
    });
}

#[test]
fn leaked_guards_and_buffers_dropped_in_use_are_harmless() {
    each_device(|queue| {
        let mut kept = Buffer::<u32>::zeroed(100_000)?;
        for round in 1..=5 {
            let mut temporary = Buffer::<u32>::zeroed(100_000)?;
            let _leaked = std::mem::ManuallyDrop::new(temporary.write()?);
            queue.fill(&mut temporary, round)?;
            queue.copy(&temporary, &mut kept)?;
        }
        assert!(kept.read()?.iter().all(|&element| element == 5));
        Ok(())
    });
}

#[test]
fn more_than_2_to_the_31_bytes_are_zeroed_and_filled() {
    each_device(|queue| {
        if queue.device().facts().kind != falx::DeviceKind::Gpu {
            return skip(queue, "it takes 2 GiB, and only a GPU's driver has failed it");
        }
        let len = (1 << 31) + 1_000_003;
        let mut bytes = Buffer::<u8>::zeroed(len)?;
        for value in [0, 5] {
            assert_eq!(queue.reduce(len, Sum, kernel!(|i| usize::from(bytes[i] == value)))?.get()?, len);
            queue.fill(&mut bytes, 5)?;
        }
        Ok(())
    });
}
