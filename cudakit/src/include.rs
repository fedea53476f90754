//! The macro that includes generated code, and the reference for that code.

/// Includes the kernels that `cudakit-build` compiled: the enum `Area`, and for each area a type
/// with a launcher for each kernel.
///
/// Give it a module of its own. Where one `build.rs` runs several builds, pass the build's name.
///
/// ```ignore
/// mod kernels {
///     cudakit::include_kernels!();
/// }
/// mod fast_kernels {
///     cudakit::include_kernels!("fast");
/// }
/// ```
///
/// # Types
///
/// | C++ | Rust |
/// |---|---|
/// | `bool`, `float`, `double` | `bool`, `f32`, `f64` |
/// | an integer, `__int128` included | the integer of its width and sign; `char` is `i8` |
/// | `size_t`, `uintptr_t`; `ptrdiff_t`, `ssize_t`, `intptr_t` | `usize`; `isize` |
/// | `__half`, `__nv_bfloat16`, `__nv_fp8_e4m3`, `__nv_fp8_e5m2` | `F16`, `Bf16`, `F8E4M3`, `F8E5M2` of `cudakit::types` |
/// | `float4`, `uchar3`, `__half2` and the other vectors; `dim3` | `F32x4`, `U8x3`, `F16x2` and so on; `U32x3` |
/// | a struct | a generated `#[repr(C)]` struct |
/// | an enum | a generated wrapper of its integer, with a constant for each enumerator |
/// | `const T*` | a shared borrow of device memory: `&slice`, or a view |
/// | `T*` | an exclusive borrow: `&mut slice`, or a mutable view |
/// | `const void*`, `void*` | the same, with any element type |
/// | `T (*)[N]` | a buffer of `[T; N]` |
/// | `cudaTextureObject_t`, `cudaSurfaceObject_t`, `CUtensorMap` | a borrow of the texture, surface or tensor map |
/// | a pointer in a struct, in a variable or behind another pointer | `DeviceAddress<T>` |
///
/// With the features `f16` and `f8`, the types of the crates `half` and `float8` pass too, as
/// values and as elements. Buffers of `usize` and of `u64` pass for each other, as do `isize` and
/// `i64`. `long` is as wide as it is on the machine that ran nvcc.
///
/// `char` is `i8` on every machine, and Linux's `wchar_t` is `i32`, so that a program compiles with
/// a bundle from anywhere. Values keep their bits: `(char)200` is -56 in Rust. A kernel that was
/// built on Arm reads both types as unsigned, while a cross-build from x86-64 keeps the sign. Where
/// `char` has no sign, a contract that names one refuses its negative values, and an `enum : char`
/// with a value above 127 has no Rust type.
///
/// ## Structs and enums
///
/// An area's types are in a module named after it, such as `kernels::math::Params`. A type that is
/// the same in several areas, as from a shared header, is one Rust type. The module of an area with
/// no struct or enum comes in through a glob import, so a module of your own with that name hides
/// it.
///
/// A generated struct can be an argument, a buffer's element or a variable, and its `Default` is
/// all zeros. A base class is the field `base`. Where `alignas` leaves a gap that `#[repr(C)]`
/// would not, a field `_padN` fills it. A member that a packed Rust struct cannot hold, such as a
/// vector, is an array of bytes. To learn the layouts, the build compiles each tier that has
/// structs once more, with its kernels emptied, and asks both nvcc's front end and its code
/// generator.
///
/// An enum is not a Rust enum, since C++ lets it hold any value of its integer: write `Mode::Add`,
/// or `Flags(Flags::Read.0 | Flags::Write.0)`. As a field or a variable, an enum whose declared
/// integer is not `int` is that integer.
///
/// A kernel must take the same types in every tier that has it, down to the structs behind its
/// pointers. Its launch bounds and the names of its parameters may differ.
///
/// ## Variables
///
/// Each `__constant__`, `__device__` and `__managed__` variable has a method, except a function's
/// own `static`, a name that starts with `__`, and the variables of CUDA's libraries. Reach a
/// variable whose type differs between tiers by name, with `Module::variable`.
///
/// ## Untyped parameters
///
/// A parameter whose type cannot be mapped takes any value or buffer of the right size, which is
/// checked at the launch. A pointer to such a type takes a buffer of any element type, and such a
/// field or variable is an array of integers. The launcher's documentation names the cause:
///
/// - a union, an unnamed struct, a lambda, a function pointer or `long double`;
/// - a struct with bit fields, virtual functions or bases, an array of no length, or a member of
///   unknown size;
/// - a variable or a struct whose declaration names `__int128`, in most spellings. Pass `i128`s for
///   it;
/// - a struct whose layout nvcc does not confirm: one with a reference member or overlapping
///   members, one whose name also stands for another type, or some that derive from a packed
///   struct. If one tier cannot confirm a struct, pointers to it are untyped in all;
/// - a struct behind a pointer that no device code of the area looks into, since nvcc then leaves
///   out its definition;
/// - a type with more than 32 pointers and arrays, or more than 100 nested structs and typedefs;
/// - a type whose size or kind disagrees with the PTX.
///
/// Names and types come from two intermediate files of nvcc that NVIDIA does not document. If a
/// toolkit changes their form, launchers still know what the PTX tells: the number of parameters,
/// their sizes, and which are `float` or `double`.
///
/// # Names
///
/// Names keep the source's case. Areas are the exception, since they name types.
///
/// | Source | Rust |
/// |---|---|
/// | the areas `math`, `nn_softmax`, `q4_0`, `2d` | `Math`, `NnSoftmax`, `Q4_0`, `_2d`, as structs and as variants of `Area` |
/// | the areas `area`, `self` | the structs `Area_`, `Self_` |
/// | the types of the areas `math`, `type`; of `2d`, `Math` | the modules `math`, `r#type`; `_2d_types`, `Math_types` |
/// | `matMul` | `matMul` |
/// | `fn`; `self`, `load` | `r#fn`; `self_`, `load_` |
/// | `nn::relu`; `relu` in an anonymous namespace | `nn_relu`; `relu` |
/// | `tile<float, 4, true>`, `shift<-1>` | `tile_f32_4_true`, `shift_neg1` |
/// | the overloads `add(int*)`, `add(const float*, int)` and `add()` | `add_mut_i32`, `add_const_f32_i32`, `add_void` |
/// | the fields for two base classes | `base`, `base_2` |
/// | a base class beside a member `base`; an inherited `x` that another `x` hides | `base_2`; `x_2`, where nvcc flattens the base. The struct's own member keeps its name |
/// | a third parameter without a name | `arg2` |
///
/// A new file renames nothing: two areas that would have one Rust name fail the build. Within an
/// area, a name changes only when two kernels, variables or types come to want it:
///
/// | Those that want it | It goes to |
/// |---|---|
/// | an `extern "C"` kernel, and any other | the `extern "C"` kernel |
/// | overloads, such as `add(int*)` and `add(float*)` | neither |
/// | one that the source calls so, and one whose name is made up: `nn_relu` and `nn::relu` | the first |
/// | two whose names are made up: `a::b_c` and `a_b::c` | neither |
///
/// An item that does not get the name has its parameters' types as a suffix, or else a hash of its
/// mangled name. So a new overload never takes over the calls of the old one: they stop compiling.
/// A C++ name of more than 4,096 bytes or 48 levels of template arguments is shortened, or stays
/// mangled.
///
/// A `static` kernel, or one in an anonymous namespace, has a launcher too, though nvcc warns if
/// nothing refers to it. A kernel hides a method of `Module` that has its name. Reach that method
/// as `(*math).artifact()`.
///
/// # Templates
///
/// `#pragma cudakit instances T(float, double) COLUMNS(64, 128)`, before a template's definition,
/// instantiates each combination of the lists. Several pragmas add up. The lists may hold macros,
/// parameters at the end may be left to their defaults, and an instance that is named twice is
/// built once.
///
/// - Put parentheses around an expression with `>`, `>>`, or `<` after a name, in a list or in the
///   template's head: `bool SMALL = (N < 4)`. Without them a pragma is refused, and a comment is
///   lost.
/// - If an earlier overload takes the same template arguments, nvcc refuses the pragma. Write
///   explicit instantiations instead.
/// - Leave an explicit specialisation out of the lists: it is an instance by itself, and needs a
///   `contract` pragma of its own.
///
/// | For `row_sums<T, COLUMNS>` | Is |
/// |---|---|
/// | `row_sums::<T, COLUMNS>` | the generic launcher. With a contract it is safe, and there is also `row_sums_unchecked` |
/// | `math::RowSums<COLUMNS>` | its bound, which the template's first type implements. With no type parameter, the area's struct does: `Math: math::Fill<N>` |
/// | `row_sums_dyn::<T>`, `math::RowSumsDyn` | the same, with the constants as the first arguments. There is none if the constants change the parameters' types |
///
/// - A constant has the Rust type of its C++ one, and an enum goes by its integer.
/// - With the features `f16` and `f8`, an instance for `__half` serves `half::f16` too, and so on.
/// - A type that Rust has no values of, such as a functor, gets an empty type of its name in the
///   area's module.
/// - A parameter such as `Span<T>` has an associated type of the trait, named after the parameter.
/// - If only some instances have a contract, the generic launchers take just those.
/// - A `Recorder` refuses cudarc's slices when a generic launcher is called, and not at compile
///   time.
/// - A generated name that is taken gets `_2`. One that `Module` or Rust's prelude has gets `_`:
///   the trait of `copy` is `Copy_`.
///
/// A template has no generic launcher if it is overloaded, or if an argument is an address or a
/// pack. Nor has it one if a parameter is a pointer, points to `const` or holds a pointer in only
/// some instances.
///
/// # Constants and comments
///
/// `#pragma cudakit export` takes constants and macros that are an integer of at most 64 bits, an
/// enum, a `bool`, a `float` or a `double`. `tile::ROWS` is `tile_ROWS` in Rust.
///
/// The `///` or `/** */` comment right above a kernel's definition documents its launcher, up to 16
/// KiB. Pragmas and `#if` lines may stand between the two, but no blank line. Code spans and code
/// blocks stay, and all else is plain text, so a comment never becomes a doctest, a link or HTML.
///
/// # The module `ffi`
///
/// With `host-code`, each function with C linkage that a source defines is declared in `ffi`.
/// Variables and C++ functions are not exported.
///
/// | C++ | Rust |
/// |---|---|
/// | scalars, vectors, `dim3`, `__half` | as for launchers; `size_t` is `usize`, and `char` is `c_char` |
/// | `T*`, `const T*`, `T&` | `*mut T`, `*const T`. `T` is `c_void` where it has no Rust type |
/// | `cudaStream_t` and other handles | `*mut c_void` |
/// | a function pointer | `*const c_void` |
/// | a struct or an enum that a kernel takes too | the generated type |
/// | any other enum, such as `cudaError_t` | its integer |
///
/// The kernel that takes the struct may be another file's. The C++ compiler then confirms that both
/// files mean the same type: its size, and each member's name, offset and type, down to the structs
/// that it holds or points to. It does not compare `const`, an enum's sign, or untyped members. It
/// cannot confirm a struct with an empty base class or a pointer to an array, or one with padding
/// that is not a C++ aggregate. To get the generated type all the same, let a kernel in the
/// function's own file take the struct.
///
/// A function that cannot be declared is still linked, and the documentation of `ffi` says why it
/// is missing. That is one that is variadic, shares its name with a C++ overload, or passes one of
/// these by value:
///
/// - a struct that no kernel takes, that is not confirmed, or that is not trivially copyable;
/// - a struct of up to 64 bytes with empty, packed, over-aligned or untyped members. The ABI
///   chooses registers by the members' types, and Rust's form of such a struct has other members.
///   Pass it by pointer.
///
/// # Modules of another build
///
/// An area's struct can be made with `try_from` of a module from a bundle on disk. A launch then
/// evaluates the contract that the module has, so `try_from` refuses a module that differs from the
/// launchers:
///
/// | The launchers have | The module must have |
/// |---|---|
/// | one contract for a kernel, in all their tiers | the same clauses and constants |
/// | a contract that differs between their tiers | the clauses of one of those tiers, with any constants |
/// | one value of an exported constant | that value |
/// | an exported constant that differs between their tiers | its type, with any value |
///
/// `Kernel::launch_checked` takes a struct or an enum only as its generated type, so a kernel of a
/// bundle on disk that is launched by name takes none. For a struct with pointers, pass it
/// `span.as_arg()`, of the trait `Borrows`.
#[macro_export]
macro_rules! include_kernels {
    ($($name:literal)?) => {
        // Generated code cannot know what the dependency is called. Rust 1.89 needs the braces.
        // It is also compiled in the consumer's edition, and in 2015 `::core` is not a crate.
        use ::core as __core;
        use $crate::{self as __cudakit};

        ::core::include!(::core::concat!(
            ::core::env!("OUT_DIR", "call `cudakit_build::build()` from this package's build.rs"),
            "/cudakit",
            $("-", $name,)?
            ".rs",
        ));
    };
}
