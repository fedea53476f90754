//! Arrays, textures, surfaces and tensor maps, through generated launchers.

use cudakit::{DeviceTensor, Error, Launch, storage::PitchedBuffer, texture::*, types::U8x4};
use cudakit_gpu_tests::{gpu, hopper::Tiles, kernels::Probes};

use crate::Result;

#[test]
#[ignore = "needs a GPU"]
fn textures_address_and_filter_as_asked_and_surfaces_take_the_result() -> Result {
    let gpu = gpu();
    let (probes, plain) = (Probes::load(&gpu)?, Sampling::new());
    let sample = |texture: Texture, x: [f32; 2]| -> Result<Vec<f32>> {
        let (x, mut out) = (
            DeviceTensor::from_slice(&gpu, [2], &x)?,
            Array::zeros(&gpu, [1, 3])?,
        );
        let (mut to, two) = (Surface::new(&gpu, &mut out)?, Launch::new(1, 2));
        let graph =
            gpu.capture(|it| Ok(unsafe { probes.sample(it, two, &texture, &x, &mut to) }?))?;
        drop((texture, to));
        graph.launch(&gpu)?;
        Ok(out.to_vec(&gpu)?)
    };
    let image = Array::from_slice(&gpu, [1, 2], &[2.0_f32, 4.0])?;
    let unit = plain.normalized_coordinates(true);
    for (sampling, x, expected) in [
        (plain, [-3.0, 9.0], [2.0, 4.0, 0.0]),
        (plain.filter(Filter::Linear), [1.0, 1.25], [3.0, 3.5, 0.0]),
        (
            plain.addressing(Addressing::Border),
            [0.5, 9.0],
            [2.0, 0.0, 0.0],
        ),
        (
            unit.addressing(Addressing::Wrap),
            [1.25, 1.75],
            [2.0, 4.0, 0.0],
        ),
        (
            unit.addressing(Addressing::Mirror),
            [1.25, 1.75],
            [4.0, 2.0, 0.0],
        ),
    ] {
        assert_eq!(
            sample(Texture::new(&gpu, &image, sampling)?, x)?,
            expected,
            "{sampling:?}"
        );
    }
    let mut bytes = PitchedBuffer::<u8>::zeros(&gpu, [1, 2])?;
    let texture = Texture::pitched(&gpu, &bytes, plain.normalized_values(true))?;
    bytes.upload(&gpu, &[255, 0])?;
    assert_eq!(sample(texture, [0.5, 1.5])?, [1.0, 0.0, 0.0]);
    let refused = Texture::pitched(&gpu, &bytes, plain.filter(Filter::Linear));
    assert!(matches!(refused, Err(Error::Invalid { .. })));

    let (x, mut y) = (
        DeviceTensor::from_slice(&gpu, [2], &[7, -8])?,
        DeviceTensor::zeros(&gpu, [2])?,
    );
    unsafe {
        probes.fetch(
            &gpu,
            Launch::new(1, 2),
            &Texture::linear(&gpu, x.view())?,
            &mut y,
        )
    }?;
    assert_eq!(y.to_vec(&gpu)?, [7, -8]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_box_of_a_volume_of_four_channels_comes_back_in_its_place() -> Result {
    let gpu = gpu();
    let mut volume = Array::<U8x4>::zeros(&gpu, [2, 2, 2])?;
    volume.upload_part(
        &gpu,
        [1..2, 0..1, 1..2],
        &[U8x4 {
            x: 1,
            y: 2,
            z: 3,
            w: 4,
        }],
    )?;
    assert_eq!(
        Vec::from_iter(volume.to_vec(&gpu)?.iter().map(|it| it.w)),
        [0, 0, 0, 0, 0, 4, 0, 0]
    );
    assert!(matches!(
        Array::<u8>::zeros(&gpu, [1 << 30]),
        Err(Error::Invalid { .. })
    ));
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn tma_copies_a_tile_and_reads_zeros_past_the_edge() -> Result {
    let gpu = gpu();
    let x = DeviceTensor::from_slice(&gpu, [3, 8], &Vec::from_iter(0..24))?;
    let mut y = DeviceTensor::from_slice(&gpu, [2, 4], &[-1; 8])?;
    let from = TensorMap::new(&gpu, x.view(), &Tiling::new([2, 4]))?;
    let mut to = TensorMapMut::new(&gpu, y.view_mut(), &Tiling::new([2, 4]))?;
    drop(x);
    unsafe { Tiles::load(&gpu)?.copy_tile(&gpu, Launch::new(1, 1), &from, 4, 2, 32, &mut to) }?;
    assert_eq!(y.to_vec(&gpu)?, [20, 21, 22, 23, 0, 0, 0, 0]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn each_swizzle_shuffles_the_pieces_of_a_row_as_nvidia_describes() -> Result {
    let gpu = gpu();
    let tiles = Tiles::load(&gpu)?;
    for (swizzle, row) in [
        (Swizzle::Bytes32, 32),
        (Swizzle::Bytes64, 64),
        (Swizzle::Bytes128, 128),
    ] {
        // Each element holds its own offset in bytes. A plain store then shows where it was put.
        let (shape, offsets) = ([1024 / row, row / 4], (0..1024_u32).step_by(4));
        let x = DeviceTensor::from_slice(&gpu, shape, &Vec::from_iter(offsets.clone()))?;
        let mut y = DeviceTensor::<u32>::zeros(&gpu, shape)?;
        let from = TensorMap::new(&gpu, x.view(), &Tiling::new(shape).swizzle(swizzle))?;
        let mut to = TensorMapMut::new(&gpu, y.view_mut(), &Tiling::new(shape))?;
        unsafe { tiles.copy_tile(&gpu, Launch::new(1, 1), &from, 0, 0, 1024, &mut to) }?;
        let shuffled = offsets.map(|at| at ^ (at / 128 * 16 % row as u32));
        assert_eq!(y.to_vec(&gpu)?, Vec::from_iter(shuffled), "{swizzle:?}");
    }
    Ok(())
}
