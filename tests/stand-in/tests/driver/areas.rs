//! Areas that no one toolkit could build. Each image is its own description.

use std::ops::Deref;

use cudakit::{
    __private::{Bounds, Image, KernelInfo, Launchers, VariableInfo, launchers},
    Arch, ArchVariant, AreaPtx, Arg, ArtifactHash, CudaVersion, EmbeddedCubin, EmbeddedPtx, Gpu,
    KernelArea, KernelError, Launch, Ptr, PtrMut, PtxTier, Queue, Variable,
};
use cudakit_stand_in::{Driver, Kernel};

const TOOLKIT: CudaVersion = CudaVersion::new(13, 0);

const SM_75: Arch = Arch::new(7, 5);
const SM_80: Arch = Arch::new(8, 0);
const SM_89: Arch = Arch::new(8, 9);
const SM_90: Arch = Arch::new(9, 0);
const SM_90A: Arch = SM_90.with_variant(ArchVariant::Specific);
const SM_100: Arch = Arch::new(10, 0);
const SM_100F: Arch = SM_100.with_variant(ArchVariant::Family);
const SM_120: Arch = Arch::new(12, 0);

pub const fn hash(number: u8) -> ArtifactHash {
    ArtifactHash::from_bytes([number; 32])
}

macro_rules! cubin {
    ($arch:ident from $tier:ident, $hash:literal, $image:literal) => {{
        #[repr(align(16))]
        struct Aligned<B>(B);
        static IMAGE: Aligned<[u8; $image.len()]> = Aligned(*$image);

        EmbeddedCubin::new(
            $arch,
            PtxTier::new($tier),
            TOOLKIT,
            hash($hash),
            Image::cubin(&IMAGE.0),
        )
    }};
}

pub const fn ptx(arch: Arch, number: u8, image: Image) -> EmbeddedPtx {
    let isa = cudakit_core::target::first_isa(arch);
    EmbeddedPtx::new(
        PtxTier::new(arch),
        isa,
        isa.min_driver(),
        hash(number),
        image,
    )
}

/// Built by CUDA 13.0 for most GPUs.
pub static MATH: AreaPtx = unsafe {
    AreaPtx::new(
        "math",
        &[
            PtxTier::new(SM_75),
            PtxTier::new(SM_80),
            PtxTier::new(SM_90),
            PtxTier::new(SM_100F),
        ],
        &[
            cubin!(SM_75 from SM_75, 1, b"cubin 75\0"),
            cubin!(SM_80 from SM_80, 2, b"cubin 80\0"),
            cubin!(SM_89 from SM_80, 3, b"cubin 89\0"),
            cubin!(SM_90 from SM_90, 4, b"cubin 90\0"),
            cubin!(SM_100F from SM_100F, 5, b"cubin 100f\0"),
            cubin!(SM_120 from SM_90, 6, b"cubin 120\0"),
        ],
        &[
            ptx(SM_75, 7, Image::ptx("ptx 75\0")),
            ptx(SM_80, 8, Image::ptx("ptx 80\0")),
            ptx(SM_90, 9, Image::ptx("ptx 90\0")),
        ],
        &[
            KernelInfo::new("_Z4fillPd", "fill", !0, "*mut f64"),
            KernelInfo::new("_Z4fillPf", "fill", !0, "*mut f32"),
            KernelInfo::new(
                "_ZN2nn7softmaxIfEEvPT_",
                "nn::softmax<float>",
                !0,
                "*mut f32",
            ),
            KernelInfo::new("axpy", "axpy", !0, "f32,*const f32,*mut f32,i32"),
            KernelInfo::new("fixed", "fixed", !0, "").with_bounds(&[Bounds::new(
                0b100,
                [32, 4, 1],
                4,
                false,
            )]),
            KernelInfo::new("hungry", "hungry", !0, ""),
            KernelInfo::new("opaque", "opaque", !0, "?8,u64"),
            KernelInfo::new("paired", "paired", 0b100, ""),
            KernelInfo::new("wide", "wide", !0, "?23"),
        ],
        &[
            VariableInfo::new("late", "late", 0b100, "u32"),
            VariableInfo::new("taps", "taps", !0, "{16}"),
        ],
    )
};

/// Has a path for Hopper alone, and needs at least 8.9.
pub static ATTENTION: AreaPtx = unsafe {
    AreaPtx::new(
        "attention",
        &[PtxTier::new(SM_89), PtxTier::new(SM_90A)],
        &[
            cubin!(SM_89 from SM_89, 1, b"cubin 89\0"),
            cubin!(SM_90A from SM_90A, 2, b"cubin 90a\0"),
        ],
        &[
            ptx(SM_89, 3, Image::ptx("ptx 89\0")),
            ptx(SM_90A, 4, Image::ptx("ptx 90a\0")),
        ],
        &[],
        &[],
    )
};

/// What the generator would write for the two areas.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Area {
    Attention,
    Math,
}

impl KernelArea for Area {
    const ALL: &'static [Self] = &[Self::Attention, Self::Math];

    fn embedded(self) -> &'static AreaPtx {
        match self {
            Self::Attention => &ATTENTION,
            Self::Math => &MATH,
        }
    }
}

/// What the generator would write for [`MATH`].
#[derive(Debug, Clone)]
pub struct Math(Launchers);
launchers!(Math, MATH);

impl Math {
    pub unsafe fn axpy<Q: Queue>(
        &self,
        queue: &Q,
        launch: Launch,
        mut a: f32,
        mut x: impl Ptr<f32, Q>,
        mut y: impl PtrMut<f32, Q>,
        mut n: i32,
    ) -> Result<(), KernelError> {
        let launchers = &self.0;
        unsafe { launchers.launch(3, queue, launch, [&mut a, &mut x, &mut y, &mut n]) }
    }

    pub unsafe fn opaque<Q: Queue>(
        &self,
        queue: &Q,
        launch: Launch,
        mut handle: impl Arg<Q>,
        mut n: usize,
    ) -> Result<(), KernelError> {
        unsafe { self.0.launch(6, queue, launch, [&mut handle, &mut n]) }
    }

    pub unsafe fn paired(&self, queue: &impl Queue, launch: Launch) -> Result<(), KernelError> {
        unsafe { self.0.launch(7, queue, launch, []) }
    }

    pub fn taps(&self) -> Result<Variable<[f32; 4]>, KernelError> {
        unsafe { self.0.variable(1) }
    }
}

/// Tells the driver what is in [`MATH`].
pub fn declare(driver: &Driver) {
    let kernel = |params: &[usize]| Kernel {
        params: params.into(),
        registers: 32,
        ..Kernel::default()
    };
    let hungry = Kernel {
        registers: 168,
        shared: 1024,
        ..kernel(&[])
    };
    let paired = Kernel {
        cluster: [2, 1, 1],
        ..kernel(&[])
    };
    let kernels = [
        ("_Z4fillPf", kernel(&[8])),
        ("_ZN2nn7softmaxIfEEvPT_", kernel(&[8])),
        ("axpy", kernel(&[4, 8, 8, 4])),
        ("fixed", kernel(&[])),
        ("hungry", hungry),
        ("opaque", kernel(&[8, 8])),
        ("paired", paired),
        ("wide", kernel(&[23])),
    ];
    let mut state = driver.state();
    state.kernels = kernels.map(|(name, it)| (name.to_owned(), it)).into();
    state.variables = [("late".to_owned(), 4), ("taps".to_owned(), 16)].into();
}

/// The first device, with [`MATH`] loaded.
pub fn open(driver: &Driver) -> (Gpu, Math) {
    declare(driver);
    let gpu = Gpu::open(0).unwrap();
    let math = Math::load(&gpu).unwrap();
    (gpu, math)
}

/// Launches a kernel that has no parameters, and returns what the driver saw, if anything.
pub fn try_launch(
    driver: &Driver,
    (gpu, module): &(Gpu, impl Deref<Target = cudakit::Module>),
    kernel: &str,
    launch: Launch,
) -> Result<Option<cudakit_stand_in::Launch>, KernelError> {
    let before = driver.state().launches().len();
    unsafe { module.kernel(kernel)?.launch(gpu, launch, ()) }?;
    Ok(driver.state().launches().into_iter().nth(before))
}
