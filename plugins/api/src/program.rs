//! Programs and kernels.

use std::any::Any;

use crate::{Error, Memory, NativeHandle, Result, Sampler, Version};

/// What a program is built from.
#[derive(Clone, Copy, Debug)]
pub enum Code<'a> {
    /// A linked and specialised SPIR-V module, in the host's byte order.
    Spirv(&'a [u32]),
    /// OpenCL C source.
    OpenClC(&'a str),
    /// What [`Program::binary`] returned for this device and driver, with the same options.
    Binary(&'a [u8]),
}

/// How to build a program. The plugin turns these into its driver's flags.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct BuildOptions {
    /// Round f32 division and square root correctly. Set only if the device can.
    pub correctly_rounded_divide_sqrt: bool,
    /// Allow the driver to contract and approximate floating-point operations.
    pub fast_math: bool,
    /// The version of OpenCL C that source is written in; `None` for the driver's default.
    pub opencl_c_version: Option<Version>,
    /// Keep what the source declares of its parameters, for [`Program::parameters`].
    pub describes_parameters: bool,
    /// Further flags in the driver's own syntax.
    pub extra: String,
}

/// A built program.
pub trait Program: Send + Sync + 'static {
    /// Makes a kernel object, with arguments of its own. The kernel may outlive the program.
    fn kernel(&self, name: &str) -> Result<Box<dyn Kernel>>;

    /// The program in the plugin's own format, for [`Code::Binary`].
    fn binary(&self) -> Result<Vec<u8>>;

    /// The parameters of a kernel, if the program was built with [`BuildOptions::describes_parameters`] and the driver
    /// tells them. A program that was made from its binary knows as much as the original.
    fn parameters(&self, kernel: &str) -> Option<Vec<Declaration>> {
        let _ = kernel;
        None
    }
}

/// A kernel's parameter as OpenCL C source declares it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Declaration {
    /// Its address space, or an image's access.
    pub qualifier: Qualifier,
    /// Its type without qualifiers, such as `float4*`, `image2d_t` or the name of a `typedef`.
    pub type_name: String,
    /// Its own name.
    pub name: String,
}

/// The qualifier that tells what kind of parameter something is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Qualifier {
    /// A value or a sampler.
    Private,
    /// A pointer to global memory.
    Global,
    /// A pointer to constant memory.
    Constant,
    /// A pointer to local memory.
    Local,
    /// An image that is read.
    ReadOnly,
    /// An image that is written.
    WriteOnly,
    /// An image that is read and written.
    ReadWrite,
}

/// One argument of a kernel.
#[derive(Clone, Copy)]
pub enum Arg<'a> {
    /// A pointer to the start of an allocation, or an image.
    Memory(&'a dyn Memory),
    /// A null pointer to global memory.
    Null,
    /// A scalar, vector or struct.
    Value(&'a [u8]),
    /// So many bytes of local memory, at least one.
    Local(usize),
    /// A sampler.
    Sampler(&'a dyn Sampler),
}

/// What the driver knows about a built kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct KernelFacts {
    /// How many parameters it has.
    pub parameters: u32,
    /// The largest group that it runs in.
    pub max_group_size: usize,
    /// Group sizes that are multiples of this run best.
    pub preferred_group_multiple: usize,
    /// The local memory that it declares itself, in bytes; arguments come on top.
    pub local_memory: u64,
    /// The group size that its source demands.
    pub required_group_size: Option<[usize; 3]>,
    /// The most sub-groups in one of its groups, on a device with native sub-groups.
    pub max_sub_groups: Option<usize>,
    /// The number of sub-groups that its source demands.
    pub required_sub_groups: Option<usize>,
}

/// How a group of a given size divides into sub-groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SubGroupShape {
    /// The size of the largest sub-group.
    pub size: usize,
    /// How many sub-groups there are.
    pub count: usize,
}

/// A kernel and its current arguments.
///
/// The runtime holds a lock from setting the arguments until the launch is enqueued, and sets only those that changed.
pub trait Kernel: Any + Send {
    /// Asks the driver about the kernel. The runtime does so once, before it sets any argument.
    fn facts(&self) -> Result<KernelFacts>;

    /// Sets an argument for all later launches. Launches that are already enqueued keep theirs.
    ///
    /// # Safety
    /// `arg` must have the kind and size of parameter `index`.
    unsafe fn set_arg(&mut self, index: u32, arg: Arg<'_>) -> Result<()>;

    /// The sub-groups of a group of this size, in 1 to 3 of the driver's dimensions.
    fn sub_group_shape(&self, group: &[usize]) -> Result<SubGroupShape> {
        let _ = group;
        Err(Error::unsupported("sub_group_shape", "sub-group queries"))
    }

    /// The size of a 1-D group that has `count` whole sub-groups; `None` if that is too large.
    fn group_size_for_sub_groups(&self, count: usize) -> Result<Option<usize>> {
        let _ = count;
        Err(Error::unsupported("group_size_for_sub_groups", "sub-group queries"))
    }

    /// The `cl_kernel` or `ze_kernel_handle_t`.
    fn native(&self) -> NativeHandle;
}
