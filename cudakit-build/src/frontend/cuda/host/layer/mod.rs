//! The C++ layer that serves the CUDA Runtime API over the driver.

/// Each of its files, by name. `layer.cpp` is the one to compile, and includes the others.
pub(super) const FILES: &[(&str, &str)] = &[
    ("layer.cpp", include_str!("layer.cpp")),
    ("driver.h", include_str!("driver.h")),
    ("context.h", include_str!("context.h")),
    ("symbols.h", include_str!("symbols.h")),
    ("error_names.h", include_str!("error_names.h")),
    ("errors.h", include_str!("errors.h")),
    ("device.h", include_str!("device.h")),
    ("properties.h", include_str!("properties.h")),
    ("launch.h", include_str!("launch.h")),
    ("memory.h", include_str!("memory.h")),
    ("copy.h", include_str!("copy.h")),
    ("stream.h", include_str!("stream.h")),
    ("graph.h", include_str!("graph.h")),
    ("texture.h", include_str!("texture.h")),
    ("per_thread.h", include_str!("per_thread.h")),
];
