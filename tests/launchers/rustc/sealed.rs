// Ways to have cudakit trust a type or a table without writing `unsafe`. Each ends in a comment
// with part of its error.

use renamed::cudakit::{self, DeviceTensor};

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Mine([u8; 64]);
unsafe impl cudakit::Value for Mine {}

#[derive(Clone, Copy)]
pub struct Large([u8; 128]);

impl cudakit::Ptr<Large> for &DeviceTensor<u8> {} //~ wrong element type
impl cudakit::Buffer<Large> for &DeviceTensor<u8> {} //~ Sealed<Large
impl cudakit::PtrMut<Mine> for &DeviceTensor<Mine> {} //~ Sealed<Mine
impl cudakit::BufferMut<Mine> for &DeviceTensor<Mine> {} //~ Sealed<Mine

pub struct Other;

impl cudakit::Arg for Other {} //~ error[E0277]
impl cudakit::Args for Other {} //~ ArgList
impl cudakit::Count for Other {} //~ Widen
impl cudakit::Handle<u64> for Other {} //~ error[E0277]
impl cudakit::Loadable for Other {} //~ error[E0277]
impl cudakit::Queue for Other {} //~ Enqueue

pub static AREA: cudakit::AreaPtx = cudakit::AreaPtx::new("", &[], &[], &[], &[], &[]); //~ E0133
