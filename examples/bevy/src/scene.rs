//! A camera, a lit floor, and cubes whose colours and distances the check knows.

use bevy::camera::{CameraMainTextureUsages, Hdr, RenderTarget};
use bevy::prelude::*;
use bevy::render::render_resource::TextureUsages;
use bevy::render::view::{DebandDither, Tonemapping};

/// The centre and colour of each cube. Their sides are 1 long, and they are unlit so that their colours are exact.
pub const CUBES: [(Vec3, Srgba); 3] = [
    (Vec3::new(-1.2, 0.5, 1.0), Srgba::rgb(0.9, 0.3, 0.2)),
    (Vec3::new(0.6, 0.5, -1.5), Srgba::rgb(0.95, 0.8, 0.25)),
    (Vec3::new(3.2, 0.5, -4.0), Srgba::rgb(0.2, 0.45, 0.9)),
];

/// Gives the camera.
pub fn spawn(world: &mut World, target: Handle<Image>) -> Entity {
    for (centre, colour) in CUBES {
        let material = StandardMaterial { unlit: true, ..Color::from(colour).into() };
        spawn_mesh(world, Cuboid::from_length(1.0).into(), material, centre);
    }
    let floor = Plane3d::default().mesh().size(14.0, 14.0).into();
    spawn_mesh(world, floor, Color::srgb(0.35, 0.5, 0.35).into(), Vec3::ZERO);
    spawn_mesh(world, Sphere::new(0.6).into(), Color::WHITE.into(), Vec3::new(2.4, 0.6, 1.0));
    let sun = DirectionalLight { illuminance: 3000.0, shadow_maps_enabled: true, ..default() };
    world.spawn((sun, Transform::from_xyz(-3.0, 5.0, 2.0).looking_at(Vec3::ZERO, Vec3::Y)));

    // restride samples the depth and writes the colour as a storage image. It takes one sample for each texel.
    let depth_usages = TextureUsages::RENDER_ATTACHMENT | TextureUsages::TEXTURE_BINDING;
    let camera = (
        Camera3d { depth_texture_usages: depth_usages.into(), ..default() },
        CameraMainTextureUsages::default().with(TextureUsages::STORAGE_BINDING),
        Msaa::Off,
        Hdr,
        Tonemapping::None,
        DebandDither::Disabled,
        Camera { clear_color: Color::srgb(0.6, 0.75, 0.9).into(), ..default() },
        RenderTarget::from(target),
        pose(9.0),
    );
    world.spawn(camera).id()
}

/// Where the camera stands, at some distance from the middle of the floor.
pub fn pose(distance: f32) -> Transform {
    Transform::from_xyz(0.0, 2.2, distance).looking_at(Vec3::Y, Vec3::Y)
}

fn spawn_mesh(world: &mut World, mesh: Mesh, material: StandardMaterial, at: Vec3) {
    let (mesh, material) = (world.add_asset(mesh), world.add_asset(material));
    world.spawn((
        Mesh3d(mesh),
        MeshMaterial3d::<StandardMaterial>(material),
        Transform::from_translation(at),
    ));
}
