//! Shapes and materials.

use falx::prelude::*;

use super::vector::{Random, Vec3};

/// A ray meets nothing nearer than this, so that it can leave a surface.
const NEAREST: f32 = 1e-3;

#[derive(Clone, Copy, DeviceCopy)]
pub struct Ray {
    pub origin: Vec3,
    /// A unit vector.
    pub direction: Vec3,
}

#[device]
impl Ray {
    pub fn at(self, distance: f32) -> Vec3 {
        self.origin + self.direction * distance
    }
}

#[device]
pub trait Shape {
    /// How far along the ray it is met.
    fn distance(&self, ray: Ray) -> Option<f32>;
    /// The outward normal at a point of the surface.
    fn normal(&self, point: Vec3) -> Vec3;
}

#[derive(Clone, Copy, DeviceCopy)]
pub struct Sphere {
    pub centre: Vec3,
    pub radius: f32,
}

#[device]
impl Shape for Sphere {
    fn distance(&self, ray: Ray) -> Option<f32> {
        let offset = self.centre - ray.origin;
        let middle = offset.dot(ray.direction);
        let square = middle * middle - offset.dot(offset) + self.radius * self.radius;
        let half = (square > 0.0).then(|| square.sqrt())?;
        [middle - half, middle + half].into_iter().find(|&distance| distance > NEAREST)
    }

    fn normal(&self, point: Vec3) -> Vec3 {
        (point - self.centre).unit()
    }
}

/// A level plane at this height.
#[derive(Clone, Copy, DeviceCopy)]
pub struct Floor(pub f32);

#[device]
impl Shape for Floor {
    fn distance(&self, ray: Ray) -> Option<f32> {
        Some((self.0 - ray.origin.1) / ray.direction.1).filter(|distance| (NEAREST..1e4).contains(distance))
    }

    fn normal(&self, _point: Vec3) -> Vec3 {
        Vec3(0.0, 1.0, 0.0)
    }
}

/// An enum in a buffer needs a `repr`.
#[derive(Clone, Copy, DeviceCopy)]
#[repr(u32)]
pub enum Material {
    Matte(Vec3),
    Chequered(Vec3, Vec3),
    Metal { colour: Vec3, roughness: f32 },
    Glass { index: f32 },
}

#[derive(Clone, Copy, DeviceCopy)]
pub struct Object<S>(pub S, pub Material);

#[derive(Clone, Copy, DeviceCopy)]
pub struct Hit {
    distance: f32,
    normal: Vec3,
    material: Material,
}

/// The first of `objects` that the ray meets, or `nearest` if that comes sooner.
#[device]
pub fn first_hit<S: Shape + DeviceCopy>(objects: &[Object<S>], ray: Ray, mut nearest: Option<Hit>) -> Option<Hit> {
    for Object(shape, material) in objects {
        if let Some(distance) = shape.distance(ray)
            && nearest.is_none_or(|hit| distance < hit.distance)
        {
            nearest = Some(Hit { distance, normal: shape.normal(ray.at(distance)), material: *material });
        }
    }
    nearest
}

#[device]
impl Hit {
    /// The ray that goes on from here, and how much of each colour the surface lets through.
    pub fn scatter(self, ray: Ray, random: &mut Random) -> (Ray, Vec3) {
        let (origin, cosine, wobble) = (ray.at(self.distance), ray.direction.dot(self.normal), random.direction());
        let (diffuse, mirrored) = (self.normal + wobble * 0.999, ray.direction - self.normal * (2.0 * cosine));
        let (direction, colour) = match self.material {
            Material::Matte(colour) => (diffuse, colour),
            Material::Chequered(even, odd) => {
                (diffuse, if (origin.0.floor() as i32 ^ origin.2.floor() as i32) & 1 == 0 { even } else { odd })
            }
            Material::Metal { colour, roughness } => (mirrored + wobble * roughness, colour),
            Material::Glass { index } => {
                // Snell's law, and Schlick's estimate of the share that is reflected.
                let ratio = if cosine < 0.0 { 1.0 / index } else { index };
                let square = 1.0 - ratio * ratio * (1.0 - cosine * cosine);
                let (head_on, slant) = ((index - 1.0) / (index + 1.0), 1.0 - cosine.abs());
                let reflected = head_on * head_on + (1.0 - head_on * head_on) * slant * slant * slant * slant * slant;
                let is_reflected = square < 0.0 || random.uniform() < reflected;
                let along = square.max(0.0).sqrt().copysign(cosine) - ratio * cosine;
                (if is_reflected { mirrored } else { ray.direction * ratio + self.normal * along }, Vec3(1.0, 1.0, 1.0))
            }
        };
        (Ray { origin, direction: direction.unit() }, colour)
    }
}
