//! Several GPUs: peer access, copies and multicast. And drivers that lack a capability.

use cudakit::{DeviceTensor, Error, Gpu, control::Capability, storage::*};
use cudakit_stand_in::Machine;

use crate::{assert_matches, assert_says};

fn open<const N: usize>() -> [Gpu; N] {
    std::array::from_fn(|ordinal| Gpu::open(ordinal).unwrap())
}

#[test]
fn peer_access_needs_a_link_and_can_be_enabled_twice() {
    Machine::new().devices([90, 90, 75]).run(|_| {
        let [first, linked, apart] = open();
        first.enable_peer_access(&linked).unwrap();
        first.enable_peer_access(&linked).unwrap();
        assert_says(
            first.enable_peer_access(&apart).unwrap_err(),
            &["GPU 0", "GPU 2"],
        );
    });
}

#[test]
fn a_copy_between_devices_comes_between_the_sources_writes() {
    Machine::new().devices([90, 75]).run(|driver| {
        let [here, there] = open();
        let mut to = DeviceTensor::zeros(&here, [2]).unwrap();
        let mut from = DeviceTensor::from_slice(&there, [2], &[3, 4]).unwrap();
        let copy = driver.state().work.len();
        to.copy_from_peer(&here, from.view()).unwrap();
        from.zero(&there).unwrap();
        assert_eq!(to.to_vec(&here).unwrap(), [3, 4]);
        assert!(driver.state().work[copy + 1].after.contains(&copy));
    });
}

#[test]
fn no_failure_in_a_copy_between_devices_frees_the_source_too_early() {
    Machine::new().devices([90, 75]).run(|driver| {
        let [here, there] = open();
        for call in 0.. {
            let mut to = DeviceTensor::<i32>::zeros(&here, [2]).unwrap();
            let from = DeviceTensor::zeros(&there, [2]).unwrap();
            driver.state().fail_after(call, 999);
            // The wait that makes up for a failure fails too.
            driver.state().fail("cuStreamSynchronize", 999);
            let (_, calls) = driver.calls_of(|| to.copy_from_peer(&here, from.view()));
            driver.state().disarm();
            drop(from);
            assert_eq!(driver.state().misuses, [""; 0], "{calls:?}");
            if call >= calls.len() {
                return assert!(calls.contains(&"cuMemcpyPeerAsync"));
            }
        }
    });
}

#[test]
fn a_pool_gives_and_takes_back_the_access_of_a_linked_device_only() {
    Machine::new().devices([90, 90, 75]).run(|_| {
        let gpus = open::<3>();
        let [own, linked, apart] = gpus.each_ref().map(Gpu::device);
        let pool = MemoryPool::new(&gpus[0]).unwrap();
        for protection in [Protection::ReadWrite, Protection::Read, Protection::None] {
            pool.set_access(linked, protection).unwrap();
            assert_eq!(pool.access(linked).unwrap(), protection);
        }
        assert_matches!(
            pool.set_access(apart, Protection::ReadWrite),
            Err(Error::Driver(_))
        );
        assert_says(
            pool.set_access(own, Protection::None).unwrap_err(),
            &["own device"],
        );
    });
}

#[test]
fn the_idle_memory_of_tensors_is_given_back_before_other_memory_is_refused() {
    Machine::new().run(|driver| {
        let [gpu] = open();
        drop(DeviceTensor::<u8>::zeros(&gpu, [64]).unwrap());
        driver.state().fail("cuMemCreate", 2);
        PhysicalMemory::new(&gpu, 1).unwrap();
        assert_eq!(gpu.pools().device_reserved().unwrap(), 0);

        (0..2).for_each(|_| driver.state().fail("cuMemCreate", 2));
        assert_matches!(PhysicalMemory::new(&gpu, 1), Err(Error::OutOfMemory { .. }));
    });
}

#[test]
fn multicast_refuses_steps_out_of_turn_and_is_taken_apart_in_order() {
    Machine::new().devices([90, 90]).run(|driver| {
        let gpus = open::<2>();
        let mut group = Multicast::new(&gpus[0], 2, 1).unwrap();
        let range = AddressRange::reserve(&gpus[0], group.bytes()).unwrap();
        let shares = gpus
            .each_ref()
            .map(|it| PhysicalMemory::new(it, 1).unwrap());
        group.add_device(gpus[0].device()).unwrap();
        assert_says(group.bind(&shares[0]).unwrap_err(), &["1 of its 2"]);
        group.add_device(gpus[1].device()).unwrap();
        group.bind(&shares[0]).unwrap();
        assert_says(group.bind(&shares[0]).unwrap_err(), &["already"]);
        assert_says(
            range.map_multicast(0, &group).unwrap_err(),
            &["bind the rest"],
        );
        group.bind(&shares[1]).unwrap();
        let mut all = range.map_multicast(0, &group).unwrap();
        all.set_access(gpus[1].device(), Protection::ReadWrite)
            .unwrap();

        drop((group, range, shares));
        let ((), mut calls) = driver.calls_of(|| drop(all));
        calls.retain(|it| it.starts_with("cuM"));
        let (unbind, release) = ("cuMulticastUnbind", "cuMemRelease");
        assert_eq!(
            calls,
            [
                "cuMemUnmap",
                unbind,
                unbind,
                release,
                release,
                release,
                "cuMemAddressFree"
            ]
        );
    });
}

#[test]
fn an_old_driver_is_told_which_one_is_needed() {
    Machine::new().driver(12000).run(|_| {
        let [gpu] = open();
        assert!(!gpu.device().supports(Capability::Multicast).unwrap());
        let error = gpu.split(1, 8).unwrap_err();
        assert_matches!(
            error,
            Error::Unsupported {
                capability: Capability::GreenContexts,
                ..
            }
        );
        assert_says(error, &["green context", "12.5", "12.0"]);
    });
}
