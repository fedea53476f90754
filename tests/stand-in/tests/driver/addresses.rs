//! Tensors that a recorded kernel reaches through an address in a value.

use std::sync::Arc;

use cudakit::{
    __private::Borrowed, DeviceAddress, DeviceTensor, Error, Gpu, Launch, Module, Recorder, Value,
    storage::ManagedTensor,
};
use cudakit_stand_in::Machine;

use crate::{another_stream, areas, assert_says};

/// The parameter of the kernel `wide`. Its addresses are nested, in an array, and unaligned.
#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Params {
    flag: u8,
    heads: [Head; 2],
}

#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Head {
    data: DeviceAddress<f32>,
    scale: [u8; 3],
}

unsafe impl Value for Params {}

fn attend(
    module: &Module,
    recorder: &Recorder,
    data: [DeviceAddress<f32>; 2],
) -> Result<(), Error> {
    let scale = [0xff; 3];
    let heads = data.map(|data| Head { data, scale });
    let params = Params { flag: 0xff, heads };
    Ok(unsafe {
        module
            .kernel("wide")?
            .launch(recorder, Launch::linear(1), (params,))
    }?)
}

/// Tensors of 16 bytes.
fn tensors<const N: usize>(gpu: &Gpu) -> [DeviceTensor<f32>; N] {
    std::array::from_fn(|_| DeviceTensor::zeros(gpu, [4]).unwrap())
}

#[test]
fn a_graph_holds_just_the_tensors_that_a_struct_points_into() {
    Machine::new().run(|driver| {
        let (gpu, math) = areas::open(driver);
        let [x, y, unused] = tensors(&gpu);
        let addresses = [x.address(), y.slice(3..).unwrap().address()];
        let mut graph = gpu.capture(|it| attend(&math, it, addresses)).unwrap();
        drop((x, y, unused));
        assert_eq!(gpu.telemetry().live_bytes(), 32);

        let [z] = tensors(&gpu);
        let end = DeviceAddress::new(z.address().get() + 16);
        graph
            .update(|it| attend(&math, it, [DeviceAddress::NULL, end]))
            .unwrap();
        drop(z);
        assert_eq!(gpu.telemetry().live_bytes(), 16);
        drop(graph);
        assert_eq!(gpu.telemetry().live_bytes(), 0);
    });
}

#[test]
fn a_graph_holds_a_tensor_that_is_passed_as_a_bare_address_or_a_number() {
    Machine::new().run(|driver| {
        let (gpu, math) = areas::open(driver);
        let [x, y, z] = tensors(&gpu);
        let graph = gpu.capture(|it| {
            let (one, fill) = (Launch::linear(1), math.kernel("_Z4fillPf")?);
            unsafe { math.opaque(it, one, x.address(), y.address().get() as usize) }?;
            Ok(unsafe { fill.launch(it, one, (Some(z.address()),)) }?)
        });
        drop((x, y, z));
        assert_eq!(gpu.telemetry().live_bytes(), 48);
        graph.unwrap().launch(&gpu).unwrap();
    });
}

#[test]
fn a_graph_holds_overlapping_foreign_and_peer_memory_by_address() {
    Machine::new().devices([90, 90]).run(|driver| {
        let ((gpu, math), peer) = (areas::open(driver), Gpu::open(1).unwrap());
        let ([x], [theirs], owner) = (tensors(&gpu), tensors(&peer), Arc::new(()));
        let middle = x.slice(1..).unwrap().address();
        let inner = unsafe { DeviceTensor::from_raw(&gpu, middle, [2], owner.clone()) }.unwrap();
        let graph = gpu.capture(|it| attend(&math, it, [inner.address(), theirs.address()]));
        drop((inner, x, theirs));
        let live = || [&gpu, &peer].map(|it| it.telemetry().live_bytes());
        assert_eq!((live(), Arc::strong_count(&owner)), ([16, 16], 2));
        drop(graph.unwrap());
        assert_eq!((live(), Arc::strong_count(&owner)), ([0, 0], 1));
    });
}

#[test]
fn a_replay_is_ordered_with_the_uses_of_a_tensor_that_a_struct_points_into() {
    Machine::new().run(|driver| {
        let (gpu, math) = areas::open(driver);
        let (away, [mut x]) = (another_stream(&gpu), tensors(&gpu));
        let graph = gpu
            .capture(|it| attend(&math, it, [x.address(); 2]))
            .unwrap();
        x.zero(&gpu).unwrap();
        graph.launch(&away).unwrap();
        x.to_vec(&gpu).unwrap();
        let work = driver.state().work.clone();
        assert!((1..work.len()).all(|at| work[at].after.contains(&(at - 1))));
    });
}

#[test]
fn the_host_is_kept_from_a_managed_tensor_that_a_graph_borrows_but_not_for_its_address() {
    Machine::new().run(|driver| {
        let (gpu, math) = areas::open(driver);
        let mut x = ManagedTensor::<f32>::zeros(&gpu, [4]).unwrap();
        let address = x.address();
        let by_address = |it: &Recorder| attend(&math, it, [address; 2]);
        let graphs = [(); 2].map(|()| gpu.capture(by_address).unwrap());
        graphs[0].launch(&another_stream(&gpu)).unwrap();
        x.as_cells().unwrap();
        assert!(driver.state().is_idle());

        let both = gpu.capture(|it| {
            by_address(it)?;
            x.view_mut().zero(it)?;
            by_address(it)
        });
        assert_says(x.as_cells().map(drop).unwrap_err(), &["a graph"]);
        drop(both.unwrap());
        x.as_cells().unwrap();
    });
}

#[test]
fn a_graph_holds_a_tensor_whose_address_is_a_number_in_a_struct_that_borrows_others() {
    Machine::new().run(|driver| {
        let (gpu, math) = areas::open(driver);
        let [x, y] = tensors(&gpu);
        let graph = gpu.capture(|recorder| {
            let mut buffer = &x;
            let params = unsafe { Borrowed::<Params, 1>::new([1], [&mut buffer]) };
            let params = unsafe { params.with(12, y.address().get()) };
            let wide = math.kernel("wide")?;
            Ok(unsafe { wide.launch(recorder, Launch::linear(1), (params,)) }?)
        });
        drop((x, y));
        assert_eq!(gpu.telemetry().live_bytes(), 32);
        drop(graph.unwrap());
    });
}
