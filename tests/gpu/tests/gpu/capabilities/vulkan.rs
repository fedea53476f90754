//! Vulkan's memory and semaphores, which need libvulkan.so.1.

use std::{
    os::fd::{FromRawFd, OwnedFd},
    thread,
    time::Duration,
};

use ash::{khr, vk};
use cudakit::{Gpu, Launch, interop::*};
use cudakit_gpu_tests::{
    gpu,
    kernels::{Probes, Shapes},
};

use super::{add, symbol};
use crate::Result;

const BYTES: usize = 2 << 20;
const MEMORY_FILE: vk::ExternalMemoryHandleTypeFlags = vk::ExternalMemoryHandleTypeFlags::OPAQUE_FD;
/// Long enough for work that fails to wait to be done.
const A_WHILE: Duration = Duration::from_millis(50);

/// The device of a `Gpu` as Vulkan has it, with one queue of its first family.
struct Vulkan {
    instance: ash::Instance,
    physical: vk::PhysicalDevice,
    device: ash::Device,
    gpu: Gpu,
}

impl Vulkan {
    fn open(gpu: &Gpu) -> Result<Self> {
        let get_instance_proc_addr = symbol("libvulkan.so.1", "vkGetInstanceProcAddr");
        let entry = unsafe {
            ash::Entry::from_static_fn(ash::StaticFn {
                get_instance_proc_addr,
            })
        };
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_2);
        let info = vk::InstanceCreateInfo::default().application_info(&application);
        let instance = unsafe { entry.create_instance(&info, None) }?;

        let uuid = gpu.device().uuid()?.to_bytes();
        let is_ours = |physical: &_| {
            let mut id = vk::PhysicalDeviceIDProperties::default();
            let mut all = vk::PhysicalDeviceProperties2::default().push_next(&mut id);
            unsafe { instance.get_physical_device_properties2(*physical, &mut all) };
            id.device_uuid == uuid
        };
        let all = unsafe { instance.enumerate_physical_devices() }?;
        let physical = all
            .into_iter()
            .find(is_ours)
            .ok_or("Vulkan lacks the GPU")?;

        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        let extensions = [
            khr::external_memory_fd::NAME,
            khr::external_semaphore_fd::NAME,
        ];
        let extensions = extensions.map(|it| it.as_ptr());
        let mut features = vk::PhysicalDeviceVulkan12Features::default().timeline_semaphore(true);
        let info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_extension_names(&extensions)
            .push_next(&mut features);
        let device = unsafe { instance.create_device(physical, &info, None) }?;
        Ok(Self {
            instance,
            physical,
            device,
            gpu: gpu.clone(),
        })
    }

    /// [`BYTES`] of the device's own memory, dedicated to `buffer` unless that is null.
    fn allocate(&self, buffer: vk::Buffer) -> Result<vk::DeviceMemory> {
        let kinds = unsafe {
            self.instance
                .get_physical_device_memory_properties(self.physical)
        };
        let mut kinds = kinds.memory_types.iter().map(|it| it.property_flags);
        let local = kinds.position(|it| it == vk::MemoryPropertyFlags::DEVICE_LOCAL);
        let mut export = vk::ExportMemoryAllocateInfo::default().handle_types(MEMORY_FILE);
        let mut dedicated = vk::MemoryDedicatedAllocateInfo::default().buffer(buffer);
        let info = vk::MemoryAllocateInfo::default()
            .allocation_size(BYTES as u64)
            .memory_type_index(local.ok_or("the device has no memory")? as u32)
            .push_next(&mut export)
            .push_next(&mut dedicated);
        Ok(unsafe { self.device.allocate_memory(&info, None) }?)
    }

    fn share(&self, memory: vk::DeviceMemory, how: MemoryAllocation) -> Result<ExternalMemory> {
        let files = khr::external_memory_fd::Device::new(&self.instance, &self.device);
        let info = vk::MemoryGetFdInfoKHR::default()
            .memory(memory)
            .handle_type(MEMORY_FILE);
        let file = unsafe { OwnedFd::from_raw_fd(files.get_memory_fd(&info)?) };
        Ok(unsafe { ExternalMemory::import(&self.gpu, file, BYTES, how) }?)
    }

    /// A new semaphore, as each side has it.
    fn semaphore(&self, kind: SemaphoreKind) -> Result<(vk::Semaphore, ExternalSemaphore)> {
        let opaque = vk::ExternalSemaphoreHandleTypeFlags::OPAQUE_FD;
        let mut export = vk::ExportSemaphoreCreateInfo::default().handle_types(opaque);
        let mut counting = vk::SemaphoreTypeCreateInfo::default().semaphore_type(match kind {
            SemaphoreKind::Timeline => vk::SemaphoreType::TIMELINE,
            _ => vk::SemaphoreType::BINARY,
        });
        let info = vk::SemaphoreCreateInfo::default()
            .push_next(&mut export)
            .push_next(&mut counting);
        let theirs = unsafe { self.device.create_semaphore(&info, None) }?;

        let files = khr::external_semaphore_fd::Device::new(&self.instance, &self.device);
        let info = vk::SemaphoreGetFdInfoKHR::default()
            .semaphore(theirs)
            .handle_type(opaque);
        let file = unsafe { OwnedFd::from_raw_fd(files.get_semaphore_fd(&info)?) };
        Ok((theirs, unsafe {
            ExternalSemaphore::import(&self.gpu, file, kind)
        }?))
    }

    /// A buffer of [`BYTES`], and memory that is dedicated to it.
    fn buffer(&self) -> Result<(vk::Buffer, vk::DeviceMemory)> {
        let mut external = vk::ExternalMemoryBufferCreateInfo::default().handle_types(MEMORY_FILE);
        let info = vk::BufferCreateInfo::default()
            .size(BYTES as u64)
            .usage(vk::BufferUsageFlags::TRANSFER_SRC | vk::BufferUsageFlags::TRANSFER_DST)
            .push_next(&mut external);
        let buffer = unsafe { self.device.create_buffer(&info, None) }?;
        let memory = self.allocate(buffer)?;
        unsafe { self.device.bind_buffer_memory(buffer, memory, 0) }?;
        Ok((buffer, memory))
    }

    /// Submits what `record` gives, between binary semaphores.
    fn submit(
        &self,
        waits: &[vk::Semaphore],
        record: impl FnOnce(&ash::Device, vk::CommandBuffer),
        signals: &[vk::Semaphore],
    ) -> Result {
        let device = &self.device;
        let pool = unsafe { device.create_command_pool(&Default::default(), None) }?;
        let info = vk::CommandBufferAllocateInfo::default()
            .command_pool(pool)
            .command_buffer_count(1);
        let commands = unsafe { device.allocate_command_buffers(&info) }?;
        unsafe { device.begin_command_buffer(commands[0], &Default::default()) }?;
        record(device, commands[0]);
        unsafe { device.end_command_buffer(commands[0]) }?;
        let stages = vec![vk::PipelineStageFlags::TRANSFER; waits.len()];
        let work = vk::SubmitInfo::default()
            .wait_semaphores(waits)
            .wait_dst_stage_mask(&stages)
            .command_buffers(&commands)
            .signal_semaphores(signals);
        let queue = unsafe { device.get_device_queue(0, 0) };
        Ok(unsafe { device.queue_submit(queue, &[work], vk::Fence::null()) }?)
    }
}

#[test]
#[ignore = "needs a GPU"]
fn vulkans_memory_is_written_between_a_wait_and_a_signal_of_its_timeline() -> Result {
    let gpu = gpu();
    let (vulkan, probes) = (Vulkan::open(&gpu)?, Probes::load(&gpu)?);
    let memory = vulkan.allocate(vk::Buffer::null())?;
    let [mut x, same] = [(); 2].map(|()| {
        let memory = vulkan.share(memory, MemoryAllocation::Plain).unwrap();
        assert!(unsafe { memory.map::<i32>(BYTES, [1]) }.is_err());
        unsafe { memory.map::<i32>(0, [4]) }.unwrap()
    });
    let (theirs, turn) = vulkan.semaphore(SemaphoreKind::Timeline)?;
    x.zero(&gpu)?;
    add(&probes, &gpu, &mut x, 1)?;
    turn.wait(&gpu, 1)?;
    add(&probes, &gpu, &mut x, 2)?;
    turn.signal(&gpu, 2)?;

    thread::sleep(A_WHILE);
    let count = || unsafe { vulkan.device.get_semaphore_counter_value(theirs) };
    let before = count()?;
    let signal = vk::SemaphoreSignalInfo::default()
        .semaphore(theirs)
        .value(1);
    unsafe { vulkan.device.signal_semaphore(&signal) }?;
    assert_eq!(same.to_vec(&gpu)?, [3; 4]);
    assert_eq!((before, count()?), (0, 2));
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn vulkan_and_cuda_take_turns_on_dedicated_memory_by_binary_semaphores() -> Result {
    let gpu = gpu();
    let (vulkan, shapes) = (Vulkan::open(&gpu)?, Shapes::load(&gpu)?);
    let (buffer, memory) = vulkan.buffer()?;
    let memory = vulkan.share(memory, MemoryAllocation::Dedicated)?;
    let [filled, mut sum, copied] =
        [0, 256, 512].map(|at| unsafe { memory.map::<i32>(at, [1]) }.unwrap());
    let (for_cuda, cudas_turn) = vulkan.semaphore(SemaphoreKind::Binary)?;
    let (for_vulkan, vulkans_turn) = vulkan.semaphore(SemaphoreKind::Binary)?;
    let copy = [vk::BufferCopy::default()
        .src_offset(256)
        .dst_offset(512)
        .size(4)];

    // The second round shows that a wait takes its signal away.
    for value in [7, 70] {
        let fill = |it: &ash::Device, commands| unsafe {
            it.cmd_fill_buffer(commands, buffer, 0, 4, value as u32)
        };
        vulkan.submit(&[], fill, &[for_cuda])?;
        cudas_turn.wait(&gpu, 0)?;
        unsafe { shapes.slow_increment(&gpu, Launch::new(1, 1), &filled, &mut sum) }?;
        vulkans_turn.signal(&gpu, 0)?;
        let copy = |it: &ash::Device, commands| unsafe {
            it.cmd_copy_buffer(commands, buffer, buffer, &copy)
        };
        vulkan.submit(&[for_vulkan], copy, &[for_cuda])?;
        cudas_turn.wait(&gpu, 0)?;
        assert_eq!(copied.to_vec(&gpu)?, [value + 1]);
    }
    Ok(())
}
