//! Trials of the limits on ranges, memory and parameters, and of the sub-group queries.

use super::Skip;
use super::bench::{Bench, expect, group, repeat};
use crate::output::{bytes, join};
use anyhow::{Result, ensure};
use falx::plugin::{Arg, ErrorKind, Grid, MemoryKind, SubGroupKind, SubGroupShape};

/// Some devices allow constant buffers as large as any other. More than this is not tried.
const MOST_CONSTANT_BYTES: u64 = 16 << 20;

/// Counts the work-items, and records the group's size.
const COUNT: &str = "atomic_inc(out); for (uint d = 0; d < 3; d++) atomic_max(out + 1 + d, (uint)get_local_id(d) + 1);";

/// Runs two groups along each axis, of the size that `shapes` gives for the kernel's largest group.
fn run_groups(bench: &Bench, shapes: impl FnOnce(usize) -> Vec<[usize; 3]>) -> Result<Vec<[usize; 3]>> {
    let mut kernel = bench.kernel("", COUNT)?;
    let shapes = shapes(kernel.facts()?.max_group_size);
    for &shape in &shapes {
        let grid = Grid { global: shape.map(|size| 2 * size), ..group(&shape) };
        // SAFETY: the kernel uses only the four words of `out`.
        let [count, seen @ ..] = unsafe { bench.run(&mut *kernel, &[], grid) }?;
        ensure!(seen.map(|size| size as usize) == shape, "a group of {shape:?} saw itself as {seen:?}");
        expect(count, grid.global.iter().product())?;
    }
    Ok(shapes)
}

pub fn dimensions(bench: &Bench) -> Result<String> {
    let extent = bench.facts.max_group_extent;
    let along =
        |axis: usize, most: usize| [0, 1, 2].map(|other| if other == axis { extent[axis].min(most) } else { 1 });
    let shapes = run_groups(bench, |most| (0..3).map(|axis| along(axis, most)).collect())?;
    Ok(format!("groups of {}", join(shapes.iter().map(|shape| join(shape, "x")), ", ")))
}

pub fn group_size(bench: &Bench) -> Result<String> {
    let fill = |mut room: usize| {
        bench.facts.max_group_extent.map(|extent| {
            let size = extent.min(room).max(1);
            room /= size;
            size
        })
    };
    let size: usize = run_groups(bench, |most| vec![fill(most)])?[0].iter().product();
    Ok(match bench.facts.max_group_size {
        reported if reported == size => format!("{size} work-items"),
        reported => format!("{size} work-items, the driver's limit for this kernel; the device's is {reported}"),
    })
}

/// Memory that other programs hold is not the driver's fault, so a refusal leads to a smaller try, down to a half.
pub fn allocation(bench: &Bench) -> Result<String> {
    let body = "data[0] = 3; data[last] = 4; out[0] = data[0] + data[last];";
    let mut kernel = bench.kernel(", volatile global uchar *data, ulong last", body)?;
    let reported = bench.facts.max_allocation;
    let mut attempt = |size: u64| {
        let memory = bench.context.allocate(MemoryKind::Buffer, size.try_into()?)?;
        let arguments = [Arg::Memory(&*memory), Arg::Value(&(size - 1).to_ne_bytes())];
        // SAFETY: `last` is the allocation's last byte.
        expect(unsafe { bench.run(&mut *kernel, &arguments, group(&[1])) }?[0], 7)
    };
    let is_full =
        |error: &anyhow::Error| error.downcast_ref().map(falx::plugin::Error::kind) == Some(ErrorKind::OutOfMemory);
    let mut size = reported;
    loop {
        match attempt(size) {
            Ok(()) if size == reported => return Ok(bytes(size)),
            Ok(()) => return Ok(format!("{} of {}; the rest is not free", bytes(size), bytes(reported))),
            Err(error) if is_full(&error) && size > reported / 2 => size -= reported.div_ceil(16),
            Err(error) => return Err(error),
        }
    }
}

pub fn parameter_size(bench: &Bench) -> Result<String> {
    let words: Vec<u32> = (1..=bench.facts.max_parameter_size.saturating_sub(8) as u32 / 4).collect();
    let preamble = format!("typedef struct {{ uint at[{}]; }} words;", words.len());
    let body = format!("uint sum = 0; {} out[0] = sum;", repeat(words.len(), "sum += all.at[#];"));
    let mut kernel = bench.kernel_with(None, &preamble, ", words all", &body)?;
    // SAFETY: the value has the struct's size.
    let [sum, ..] = unsafe { bench.run(&mut *kernel, &[Arg::Value(bytemuck::cast_slice(&words))], group(&[1])) }?;
    expect(sum, words.len() * (words.len() + 1) / 2)?;
    Ok(format!("{} bytes", 8 + 4 * words.len()))
}

pub fn local_memory(bench: &Bench) -> Result<String> {
    let body = "for (uint i = 0; i < n; i++) tile[i] = i; barrier(CLK_LOCAL_MEM_FENCE);
        uint right = 0; for (uint i = 0; i < n; i++) right += tile[i] == i; out[0] = right;";
    let mut kernel = bench.kernel(", volatile local uint *tile, uint n", body)?;
    let words = (bench.facts.local_memory.saturating_sub(kernel.facts()?.local_memory) / 4) as u32;
    let arguments = [Arg::Local(4 * words as usize), Arg::Value(&words.to_ne_bytes())];
    // SAFETY: the tile has `n` words.
    expect(unsafe { bench.run(&mut *kernel, &arguments, group(&[1])) }?[0], words as usize)?;
    Ok(bytes(4 * u64::from(words)))
}

fn stated<T>(limit: Option<T>) -> Result<T, Skip> {
    limit.ok_or_else(|| Skip("the device states no such limit".to_owned()))
}

pub fn constant_memory(bench: &Bench) -> Result<String> {
    let reported = stated(bench.facts.constant_memory)?;
    let size = reported.min(MOST_CONSTANT_BYTES);
    let count = (size / 4) as u32;
    let table = bench.buffer(&(0..count).collect::<Vec<_>>())?;
    let mut kernel = bench.kernel(", constant uint *table, uint last", "out[0] = table[1] + table[last];")?;
    let arguments = [Arg::Memory(&*table), Arg::Value(&count.saturating_sub(1).to_ne_bytes())];
    // SAFETY: `last` is the table's last word.
    expect(unsafe { bench.run(&mut *kernel, &arguments, group(&[1])) }?[0], count as usize)?;
    Ok(if size == reported { bytes(size) } else { format!("the first {} of {}", bytes(size), bytes(reported)) })
}

pub fn constant_args(bench: &Bench) -> Result<String> {
    let (count, text) = bench.fitting(stated(bench.facts.max_constant_args)?, 1);
    let tables = (1..=count as u32).map(|value| bench.buffer(&[value])).collect::<Result<Vec<_>>>()?;
    let mut kernel =
        bench.kernel(&repeat(count, ", constant uint *c#"), &format!("out[0] = 0{};", repeat(count, " + *c#")))?;
    let arguments: Vec<_> = tables.iter().map(|table| Arg::Memory(&**table)).collect();
    // SAFETY: each table has the one word that is read.
    expect(unsafe { bench.run(&mut *kernel, &arguments, group(&[1])) }?[0], count * (count + 1) / 2)?;
    Ok(text)
}

pub fn sub_groups(bench: &Bench) -> Result<String> {
    ensure!(bench.facts.sub_groups == SubGroupKind::Native, Skip("the driver has no sub-group queries".to_owned()));
    let preamble = "#ifdef cl_khr_subgroups\n#pragma OPENCL EXTENSION cl_khr_subgroups : enable\n#endif";
    let body = "out[0] = get_max_sub_group_size(); out[1] = get_num_sub_groups();";
    let mut kernel = bench.kernel_with(bench.facts.opencl_c_version, preamble, "", body)?;
    let most = kernel.facts()?.max_group_size;
    let mut shapes: Vec<_> = [&[64][..], &[32, 2], &[32, 2, 2]].iter().map(|shape| (shape.to_vec(), None)).collect();
    shapes.retain(|(shape, _)| shape.iter().product::<usize>() <= most);
    match kernel.group_size_for_sub_groups(1) {
        Ok(size) => shapes.extend(size.map(|size| (vec![size], Some(1)))),
        Err(error) => ensure!(error.kind() == ErrorKind::Unsupported, error),
    }
    let mut seen = Vec::new();
    for (shape, wanted) in shapes {
        // SAFETY: the kernel uses only two words of `out`.
        let [size, count, ..] = unsafe { bench.run(&mut *kernel, &[], group(&shape)) }?.map(|word| word as usize);
        let (said, name) = (kernel.sub_group_shape(&shape)?, join(&shape, "x"));
        ensure!(
            said == SubGroupShape { size, count } && wanted.is_none_or(|wanted| wanted == count),
            "a group of {name} has {count} sub-groups of {size}; the driver said {} of {}",
            wanted.unwrap_or(said.count),
            said.size
        );
        seen.push(format!("{name}: {count} of {size}"));
    }
    Ok(join(seen, "; "))
}
