//! OpenGL through headless EGL, which needs libEGL.so.1.
//!
//! On 64-bit Linux each parameter used here is passed as a word.

use std::mem;

use cudakit::{Error, interop::*, types::U8x4};
use cudakit_gpu_tests::{gpu, kernels::Probes};

use super::{add, out, symbol};
use crate::Result;

type Function =
    unsafe extern "C" fn(usize, usize, usize, usize, usize, usize, usize, usize, usize) -> usize;

fn call(function: usize, given: &[usize]) -> usize {
    assert_ne!(function, 0);
    let [a, b, c, d, e, f, g, h, i] = std::array::from_fn(|at| *given.get(at).unwrap_or(&0));
    unsafe { mem::transmute::<usize, Function>(function)(a, b, c, d, e, f, g, h, i) }
}

fn at<T: ?Sized>(value: &T) -> usize {
    std::ptr::from_ref(value).cast::<u8>().expose_provenance()
}

#[test]
#[ignore = "needs a GPU"]
fn opengl_and_cuda_see_each_others_writes_to_buffers_and_images() -> Result {
    const BUFFER: usize = 0x8892;
    const TEXTURE: usize = 0x0DE1;
    const RGBA: usize = 0x1908;
    const BYTE: usize = 0x1401;
    let (gpu, find) = (gpu(), symbol("libEGL.so.1", "eglGetProcAddress"));
    let gl = |name: &str, args: &[usize]| call(call(find, &[at(&*format!("{name}\0"))]), args);
    let (mut device, mut buffer, mut texture) = (0_usize, 0_u32, 0_u32);
    gl(
        "eglQueryDevicesEXT",
        &[1, out(&mut device), out(&mut 0_i32)],
    );
    let display = gl("eglGetPlatformDisplayEXT", &[0x313F, device]);
    assert_eq!(gl("eglInitialize", &[display]) as u32, 1);
    gl("eglBindAPI", &[0x30A2]);
    let context = gl("eglCreateContext", &[display]);
    assert_eq!(gl("eglMakeCurrent", &[display, 0, 0, context]) as u32, 1);

    let mut values = [1, 2, 3, 4];
    gl("glGenBuffers", &[1, out(&mut buffer)]);
    gl("glBindBuffer", &[BUFFER, buffer as usize]);
    gl("glBufferData", &[BUFFER, 16, at(&values), 0x88E8]);
    let buffer = unsafe { GlResource::buffer(&gpu, buffer) }?;
    let mut x = unsafe { buffer.map_buffer::<i32>() }?;
    assert!(unsafe { buffer.map_buffer::<i32>() }.is_err());
    add(&Probes::load(&gpu)?, &gpu, &mut x, 10)?;
    drop(x);
    gl("glGetBufferSubData", &[BUFFER, 0, 16, out(&mut values)]);
    assert_eq!(values, [11, 12, 13, 14]);

    let mut pixels = [1_u8, 2, 3, 4, 5, 6, 7, 8];
    gl("glGenTextures", &[1, out(&mut texture)]);
    gl("glBindTexture", &[TEXTURE, texture as usize]);
    gl("glTexStorage2D", &[TEXTURE, 1, 0x8058, 1, 2]);
    gl(
        "glTexSubImage2D",
        &[TEXTURE, 0, 0, 0, 1, 2, RGBA, BYTE, at(&pixels)],
    );
    let image = unsafe { GlResource::image(&gpu, texture, TEXTURE as u32) }?;
    assert!(matches!(
        image.map_image::<f32>(0, 0),
        Err(Error::Invalid { .. })
    ));
    let mut array = image.map_image::<U8x4>(0, 0)?;
    array.upload(&gpu, &Vec::from_iter(array.to_vec(&gpu)?.into_iter().rev()))?;
    drop(array);
    gl("glGetTexImage", &[TEXTURE, 0, RGBA, BYTE, out(&mut pixels)]);
    assert_eq!(pixels, [5, 6, 7, 8, 1, 2, 3, 4]);
    Ok(())
}
