//! Modules and libraries. Any image loads, and has the kernels and variables that the test declared.

use std::{
    collections::BTreeMap,
    ffi::{CStr, c_char},
    slice,
};

use super::{
    Code, INVALID_CONTEXT, INVALID_HANDLE, NOT_FOUND, device::DEFAULT_SHARED, give, give_text,
    stand_in_state,
};
use crate::{Object, State};

const JIT_ERROR_LOG_BUFFER: u32 = 5;
const JIT_ERROR_LOG_BUFFER_SIZE_BYTES: u32 = 6;

impl State {
    fn load(&mut self, image: &CStr) -> Result<usize, Code> {
        let (context, device) = self.context()?;
        let image = image.to_string_lossy();
        let line = image.lines().next().unwrap_or_default();
        self.images.push((line.to_owned(), device));
        let variables = self.variables.clone().into_iter();
        let globals = variables.map(|(name, size)| (name, self.allocate(size)));
        let globals = globals.collect();
        Ok(self.create(Object::Module { context, globals }))
    }

    /// The addresses of a module's variables. Its context must be current.
    pub(super) fn module(&mut self, module: usize) -> Result<BTreeMap<String, usize>, Code> {
        let (current, _) = self.context()?;
        match self.object(module)? {
            Object::Module { context, globals } if *context == current => Ok(globals.clone()),
            Object::Module { .. } => {
                Err(self.misuse(INVALID_CONTEXT, "another context is current"))
            }
            _ => Err(INVALID_HANDLE),
        }
    }
}

/// Written out, since it has a log to fill when a test makes it fail.
#[unsafe(no_mangle)]
unsafe extern "C" fn cuModuleLoadDataEx(
    out: *mut usize,
    image: *const c_char,
    count: u32,
    options: *const u32,
    values: *const *mut u8,
) -> Code {
    let state = &mut *stand_in_state().lock().unwrap();
    // SAFETY: the caller passes PTX with its NUL, and a value for each option.
    let (image, options, values) = unsafe {
        (
            CStr::from_ptr(image),
            slice::from_raw_parts(options, count as usize),
            slice::from_raw_parts(values, count as usize),
        )
    };
    let value = |option| Some(values[options.iter().position(|&it| it == option)?]);
    let result = state
        .begin("cuModuleLoadDataEx")
        // SAFETY: the caller passes a place for the handle.
        .and_then(|()| unsafe { give(out, state.load(image)?) });
    if result.is_err()
        && let Some(log) = value(JIT_ERROR_LOG_BUFFER)
        && let Some(capacity) = value(JIT_ERROR_LOG_BUFFER_SIZE_BYTES)
    {
        // SAFETY: the caller gave the log that capacity.
        unsafe { give_text(log, capacity.addr(), &state.jit_log) };
    }
    result.err().unwrap_or(0)
}

exports! {
    fn cuModuleLoadData(state, out: *mut usize, image: *const c_char) {
        // An ELF header has a NUL too.
        unsafe { give(out, state.load(CStr::from_ptr(image))?) }
    }

    fn cuLibraryLoadData(
        state, out: *mut usize, image: *const c_char, _jit_options: usize, _jit_values: usize,
        _jit_count: u32, _options: usize, _values: usize, _count: u32,
    ) {
        let image = unsafe { CStr::from_ptr(image) }.to_owned();
        unsafe { give(out, state.create(Object::Library { image, modules: BTreeMap::new() })) }
    }

    fn cuLibraryGetModule(state, out: *mut usize, library: usize) {
        let (context, _) = state.context()?;
        let Object::Library { image, modules } = state.object(library)? else {
            return Err(INVALID_HANDLE);
        };
        let (image, mut modules) = (image.clone(), modules.clone());
        let module = modules.get(&context).map_or_else(|| state.load(&image), |&it| Ok(it))?;
        modules.insert(context, module);
        state.objects.insert(library, Object::Library { image, modules });
        unsafe { give(out, module) }
    }

    fn cuLibraryUnload(state, library: usize) {
        state.destroy(library)
    }

    fn cuModuleUnload(state, handle: usize) {
        for address in state.module(handle)?.into_values() {
            state.destroy(address)?;
        }
        let last_launch = state.work.iter().rposition(|it| it.launch.is_some());
        let mut had_kernels = false;
        state.objects.retain(|_, it| {
            let is_ours = matches!(it, Object::Function { module, .. } if *module == handle);
            had_kernels |= is_ours;
            !is_ours
        });
        if had_kernels && last_launch.is_some_and(|it| !state.finished.contains(&it)) {
            state.misuse(0, "a kernel may still be running");
        }
        state.destroy(handle)
    }

    fn cuModuleGetFunction(state, out: *mut usize, module: usize, name: *const c_char) {
        state.module(module)?;
        let name = unsafe { CStr::from_ptr(name) }.to_string_lossy().into_owned();
        let dynamic_shared = DEFAULT_SHARED - state.kernel(&name).ok_or(NOT_FOUND)?.shared;
        let function = Object::Function { module, name, dynamic_shared, large_clusters: false };
        unsafe { give(out, state.create(function)) }
    }

    fn cuModuleGetGlobal_v2(
        state, address: *mut usize, size: *mut usize, module: usize, name: *const c_char,
    ) {
        let name = &*unsafe { CStr::from_ptr(name) }.to_string_lossy();
        unsafe { give(address, *state.module(module)?.get(name).ok_or(NOT_FOUND)?) }?;
        unsafe { give(size, state.variables[name]) }
    }
}
