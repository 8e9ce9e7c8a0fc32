//! Images and samplers.

use rspirv::spirv::{ImageOperands, Op};

use super::function::{Form, Writer};
use super::refuse;
use crate::ir::{Id, Inst};
use crate::{Result, Scalar};

impl Writer<'_, '_> {
    pub fn image(&mut self, inst: &Inst) -> Option<Result<()>> {
        Some(match inst.op {
            // A sampled image is the two leading arguments of `read_image`.
            Op::SampledImage => self.value(inst.arg(0)).and_then(|image| {
                let text = format!("{image}, {}", self.value(inst.arg(1))?);
                self.unit.image_dimensions(image.ty)?;
                self.alias(inst, text, Form::Plain);
                Ok(())
            }),
            Op::ImageSampleExplicitLod | Op::ImageRead => self.read_image(inst),
            Op::ImageWrite => self.write_image(inst),
            Op::ImageQuerySize | Op::ImageQuerySizeLod => self.image_size(inst),
            // SPIR-V numbers the formats from zero, in the order of OpenCL's constants.
            Op::ImageQueryFormat => self.image_fact(inst, "get_image_channel_data_type", "CLK_SNORM_INT8"),
            Op::ImageQueryOrder => self.image_fact(inst, "get_image_channel_order", "CLK_R"),
            _ => return None,
        })
    }

    /// The end of the name of the function that moves a `texel`, under the image operands of `inst` at `index`.
    fn texel_suffix(&self, texel: Id, inst: &Inst, index: usize) -> Result<&'static str> {
        let operands = ImageOperands::from_bits_retain(inst.word(index));
        let is_base_level = inst.ids_from(index).all(|level| self.unit.module.globals.bits(level) == Some(0));
        let number = self.unit.number(texel)?;
        match number.lane {
            _ if !is_base_level || number.lanes != 4 => refuse("mipmaps and depth images are not handled"),
            Scalar::Float(32) => Ok("f"),
            Scalar::Float(16) => Ok("h"),
            Scalar::Int(32) if operands.contains(ImageOperands::ZERO_EXTEND) => Ok("ui"),
            Scalar::Int(32) => Ok("i"),
            _ => refuse("no image holds such a texel"),
        }
    }

    fn read_image(&mut self, inst: &Inst) -> Result<()> {
        let (image, position) = (self.value(inst.arg(0))?, self.signed(inst, 1)?);
        let suffix = self.texel_suffix(inst.ty, inst, 2)?;
        self.define_signed(inst, format!("read_image{suffix}({image}, {position})"))
    }

    fn write_image(&mut self, inst: &Inst) -> Result<()> {
        let (image, position, texel) = (self.value(inst.arg(0))?, self.signed(inst, 1)?, self.value(inst.arg(2))?);
        let suffix = self.texel_suffix(texel.ty, inst, 3)?;
        let texel = if suffix == "i" { self.signed(inst, 2)? } else { texel.text };
        if self.unit.image_dimensions(image.ty)? == 3 {
            self.unit.enable("cl_khr_3d_image_writes");
        }
        self.line(format_args!("write_image{suffix}({image}, {position}, {texel});"));
        Ok(())
    }

    fn image_size(&mut self, inst: &Inst) -> Result<()> {
        let (image, size) = (self.value(inst.arg(0))?, self.unit.number(inst.ty)?);
        let axes = ["width", "height", "depth"].into_iter().take(self.unit.image_dimensions(image.ty)? as usize);
        let extents: Vec<_> = axes.map(|axis| format!("({})get_image_{axis}({image})", size.lane_type())).collect();
        self.define(inst, format_args!("({size})({})", extents.join(", ")))
    }

    fn image_fact(&mut self, inst: &Inst, function: &str, first: &str) -> Result<()> {
        let image = self.value(inst.arg(0))?;
        self.define(inst, format_args!("{function}({image}) - {first}"))
    }
}
