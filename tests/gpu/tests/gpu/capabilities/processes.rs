//! Sharing with a second, real process: this test again, which reads handles from its environment.

use std::{env, fs, io, os::fd::AsFd, process::Command};

use cudakit::{DeviceTensor, Launch, control::SharedEvent, interop::*, storage::*};
use cudakit_gpu_tests::{
    gpu,
    kernels::{Probes, Shapes},
};

use super::add;
use crate::Result;

const HANDLES: &str = "CUDAKIT_TEST_HANDLES";

/// The child of the test `name`, with `handles` in a file. A descriptor goes as its standard input.
fn child(name: &str, handles: &[u8]) -> Result<(Command, tempfile::NamedTempFile)> {
    let (mut command, file) = (
        Command::new(env::current_exe()?),
        tempfile::NamedTempFile::new()?,
    );
    fs::write(&file, handles)?;
    command.args(["--ignored", name]).env(HANDLES, file.path());
    Ok((command, file))
}

fn received() -> Option<Vec<u8>> {
    env::var_os(HANDLES).map(|path| fs::read(path).unwrap())
}

#[test]
#[ignore = "needs a GPU"]
fn another_process_opens_a_tensor_and_an_event() -> Result {
    let gpu = gpu();
    if let Some(bytes) = received() {
        let (tensor, event) = bytes.split_at(76);
        assert!(unsafe { TensorHandle::from_bytes(tensor)?.open::<i32>(&gpu, [5]) }.is_err());
        let mut x = unsafe { TensorHandle::from_bytes(tensor)?.open(&gpu, [4]) }?;
        let event = unsafe { EventHandle::from_bytes(event)?.open(&gpu) }?;
        event.wait(&gpu)?;
        add(&Probes::load(&gpu)?, &gpu, &mut x, 10)?;
        return Ok(gpu.synchronize()?);
    }
    let ((mut x, tensor), (ready, event)) = (
        DeviceTensor::<i32>::shareable_zeros(&gpu, [4])?,
        SharedEvent::shareable(&gpu)?,
    );
    let (shapes, one) = (
        Shapes::load(&gpu)?,
        DeviceTensor::from_slice(&gpu, [1], &[1])?,
    );
    // Two seconds of writes, which would undo the child's if it did not wait.
    for _ in 0..100 {
        unsafe { shapes.slow_increment(&gpu, Launch::new(1, 1), &one, &mut x) }?;
    }
    ready.record(&gpu)?;
    let (mut child, _file) = child(
        "opens_a_tensor",
        &[tensor.to_bytes(), event.to_bytes()].concat(),
    )?;
    assert!(child.status()?.success());
    assert_eq!(x.to_vec(&gpu)?, [12, 10, 10, 10]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn another_process_imports_a_pool() -> Result {
    let gpu = gpu();
    if let Some(bytes) = received() {
        let pool = unsafe { MemoryPool::import(&gpu, io::stdin().as_fd()) }?;
        let mut x = unsafe { pool.import_tensor(&PoolTensorHandle::from_bytes(&bytes)?, [4]) }?;
        add(&Probes::load(&gpu)?, &gpu, &mut x, 6)?;
        drop(x);
        return Ok(gpu.synchronize()?);
    }
    let pool = MemoryPool::shareable(&gpu)?;
    let (x, file) = (pool.zeros::<i32>([4])?, pool.export()?);
    assert!(
        pool.export_tensor(&DeviceTensor::<i32>::zeros(&gpu, [4])?)
            .is_err()
    );
    let (mut child, _file) = child("imports_a_pool", &pool.export_tensor(&x)?.to_bytes())?;
    assert!(child.stdin(file).status()?.success());
    assert_eq!(x.to_vec(&gpu)?, [6; 4]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn another_process_maps_physical_memory() -> Result {
    let gpu = gpu();
    let bytes = PhysicalMemory::granularity(&gpu)?;
    let map = |memory: &_| unsafe {
        AddressRange::reserve(&gpu, bytes)?
            .map(0, memory)?
            .into_tensor::<i32>([2])
    };
    if received().is_some() {
        let memory = unsafe { PhysicalMemory::import(&gpu, io::stdin().as_fd(), bytes) }?;
        return Ok(map(&memory)?.upload(&gpu, &[8, 9])?);
    }
    let (memory, (mut child, _file)) = (
        PhysicalMemory::shareable(&gpu, bytes)?,
        child("maps_physical", &[])?,
    );
    assert!(child.stdin(memory.export()?).status()?.success());
    assert_eq!(map(&memory)?.to_vec(&gpu)?, [8, 9]);
    Ok(())
}
