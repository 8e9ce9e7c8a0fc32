//! The fallback of `memcpy`, `memset` and `memcmp`.

use falx_spirv::spirv::Op;
use falx_spirv::{Builder, Error, Import, Scalar};

use crate::library::pointers;

#[derive(Clone, Copy)]
pub(crate) enum Memory {
    Copy,
    Set,
    Compare,
}

pub(crate) const ALL: &[(&str, Memory)] =
    &[("memcpy", Memory::Copy), ("memset", Memory::Set), ("memcmp", Memory::Compare)];

impl Memory {
    pub fn define(self, b: &mut Builder<'_>, import: &Import) -> Result<(), Error> {
        let [byte, int, size] = [8, 32, 64].map(|bits| b.scalar(Scalar::Int(bits)));
        let [first, second] = match self {
            Memory::Set => [b.pointer(pointers::<1>(import)?[0], byte), int],
            Memory::Copy | Memory::Compare => pointers(import)?.map(|class| b.pointer(class, byte)),
        };
        let result = if matches!(self, Memory::Compare) { int } else { first };
        b.export(&import.name, result, &[first, second, size], |b, values| {
            let [first, second, count] = [values[0], values[1], values[2]];
            if matches!(self, Memory::Compare) {
                let (order, equal) = (b.variable(int), b.int(32, 0));
                b.store(order, equal);
                b.repeat(count, |b, index| {
                    let [left, right] = [first, second].map(|start| {
                        let place = b.offset(start, index);
                        let value = b.load(place);
                        b.op(Op::UConvert, int, &[value])
                    });
                    let difference = b.binary(Op::ISub, left, right);
                    b.store(order, difference);
                    Some(b.compare(Op::IEqual, difference, equal))
                });
                return Some(b.load(order));
            }
            b.repeat(count, |b, index| {
                let value = if matches!(self, Memory::Set) {
                    b.op(Op::UConvert, byte, &[second])
                } else {
                    let source = b.offset(second, index);
                    b.load(source)
                };
                let target = b.offset(first, index);
                b.store(target, value);
                None
            });
            Some(first)
        });
        Ok(())
    }
}
