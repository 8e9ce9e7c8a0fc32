//! Runs OpenCL C on a device through its plugin alone, so that a trial meets the driver's limits and not the runtime's.

use super::Skip;
use anyhow::{Context as _, Result, ensure};
use falx::plugin::*;

pub struct Bench {
    pub facts: DeviceFacts,
    pub context: Box<dyn Context>,
    stream: Box<dyn Stream>,
    /// The first argument of every kernel: `global uint *out`.
    out: Box<dyn Memory>,
}

const OUT_WORDS: usize = 4;

/// A grid of one group.
pub fn group(size: &[usize]) -> Grid {
    let global = std::array::from_fn(|axis| size.get(axis).copied().unwrap_or(1));
    Grid { dimensions: size.len() as u32, global, group: Some(global) }
}

/// `count` copies of `text`, with `#` standing for the number of each.
pub fn repeat(count: usize, text: &str) -> String {
    (0..count).map(|index| text.replace('#', &index.to_string())).collect()
}

/// Fails unless a kernel computed what it should.
pub fn expect(found: u32, expected: usize) -> Result<()> {
    ensure!(found == expected as u32, "the kernel gave {found} instead of {}", expected as u32);
    Ok(())
}

impl Bench {
    pub fn open(device: &falx::Device) -> Result<Self> {
        let plugins: [&dyn Plugin; 2] = [&falx_level_zero::LevelZero, &falx_opencl::OpenCl];
        let plugin = plugins.into_iter().find(|plugin| plugin.name() == device.plugin());
        let plugin = plugin.ok_or_else(|| Skip("the host device has no driver to try".to_owned()))?;
        let listed = plugin.devices()?.into_iter().flatten().nth(device.index()).context("the device is gone")?;
        let context = listed.open()?;
        let (stream, out) =
            (context.stream(StreamOptions::default())?, context.allocate(MemoryKind::Buffer, 4 * OUT_WORDS)?);
        Ok(Self { facts: listed.facts().clone(), context, stream, out })
    }

    /// Builds `kernel void trial(global uint *out PARAMETERS) { BODY }` after the `preamble`, in the version of
    /// OpenCL C that is given or else the driver's default.
    pub fn kernel_with(
        &self,
        version: Option<Version>,
        preamble: &str,
        parameters: &str,
        body: &str,
    ) -> Result<Box<dyn Kernel>> {
        let source = format!("{preamble}\nkernel void trial(global uint *out{parameters}) {{ {body} }}\n");
        let program = if self.facts.opencl_c_version.is_some() {
            self.context
                .build(Code::OpenClC(&source), &BuildOptions { opencl_c_version: version, ..Default::default() })?
        } else {
            self.context.build(Code::Spirv(&self.compile(&source)?), &BuildOptions::default())?
        };
        Ok(program.kernel("trial")?)
    }

    pub fn kernel(&self, parameters: &str, body: &str) -> Result<Box<dyn Kernel>> {
        self.kernel_with(None, "", parameters, body)
    }

    fn compile(&self, source: &str) -> Result<Vec<u32>> {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, source)?;
        let mut module = match falx_build::Compiler::new().compile(&file) {
            Err(error @ falx_build::Error::NoTools) => return Err(Skip(error.to_string()).into()),
            compiled => falx_spirv::Module::from_bytes(&compiled?.spirv)?,
        };
        let newest = self.facts.spirv_versions.last().context("the driver takes no code")?;
        module.strip();
        module.limit_version((newest.major as u8, newest.minor as u8))?;
        Ok(module.to_words())
    }

    /// Runs a kernel with `out` zeroed and followed by the `arguments`, and returns `out`.
    ///
    /// # Safety
    /// The arguments fit the kernel's parameters, and the kernel stays inside them on this grid.
    pub unsafe fn run(&self, kernel: &mut dyn Kernel, arguments: &[Arg<'_>], grid: Grid) -> Result<[u32; OUT_WORDS]> {
        // SAFETY: promised by the caller; `out` has as many words as are moved, and the read waits for the launch.
        unsafe {
            self.write(&*self.out, &[0; OUT_WORDS])?;
            for (argument, index) in [Arg::Memory(&*self.out)].iter().chain(arguments).zip(0..) {
                kernel.set_arg(index, *argument)?;
            }
            self.stream.launch(kernel, &grid, false)?;
            self.read(&*self.out)
        }
    }

    /// # Safety
    /// The memory holds as many words, and if it is an image, no more.
    pub unsafe fn write(&self, memory: &dyn Memory, words: &[u32]) -> Result<()> {
        // SAFETY: promised by the caller, and the write blocks.
        unsafe { self.stream.write(bytemuck::cast_slice::<u32, u8>(words), memory, 0, Blocking::Yes, false) }?;
        Ok(())
    }

    /// # Safety
    /// As for [`Bench::write`].
    pub unsafe fn read<const N: usize>(&self, memory: &dyn Memory) -> Result<[u32; N]> {
        let mut words = [0; N];
        // SAFETY: promised by the caller, and the read blocks.
        unsafe { self.stream.read(memory, 0, bytemuck::cast_slice_mut::<u32, u8>(&mut words), Blocking::Yes, false) }?;
        Ok(words)
    }

    pub fn buffer(&self, words: &[u32]) -> Result<Box<dyn Memory>> {
        let memory = self.context.allocate(MemoryKind::Buffer, size_of_val(words))?;
        // SAFETY: the memory has the size of the words.
        unsafe { self.write(&*memory, words) }?;
        Ok(memory)
    }

    /// How many of the `reported` arguments of pointer size fit beside `others`, and a text that says so.
    pub fn fitting(&self, reported: u32, others: usize) -> (usize, String) {
        let room =
            (self.facts.max_parameter_size / (self.facts.address_bits as usize / 8).max(4)).saturating_sub(others);
        match reported as usize {
            reported if reported <= room => (reported, format!("{reported} arguments")),
            reported => (room, format!("{room} arguments, as many of {reported} as the parameters hold")),
        }
    }
}
