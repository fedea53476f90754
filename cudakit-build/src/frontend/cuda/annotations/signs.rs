//! Keeps a contract sound where a plain `char` has no sign, as under a host compiler for Arm.
//!
//! Rust has `i8` for a `char` on every machine. With `require(c < 10)`, a launcher would accept -56, which
//! such a kernel reads as 200. So where nvcc says that an operand is a `char` without a sign, the contract
//! gains `require(c >= 0)`, and both sides agree on every value that is left.

use cudakit_core::contract::Contract;

/// The declarations that [`question`] uses. `signed char` and `unsigned char` are other types than `char`.
pub(super) const PRELUDE: &str = "\
template <class T, bool = __is_enum(T)> struct __cudakit_sign { static const int is_lost = 0; };
template <> struct __cudakit_sign<char, false> { static const int is_lost = (char)-1 > 0; };
template <class T> struct __cudakit_sign<T, true> : __cudakit_sign<__underlying_type(T)> {};
template <class T> __cudakit_sign<T> __cudakit_sign_of(T);
";

/// The operand that stands for one which the kernel cannot name in C++, such as a private field or `d.base.c`.
pub(super) const ANY_CHAR: &str = "char()";

/// The constant expression that is 1 if `operand` is a `char` without a sign, or an enum of one.
pub(super) fn question(operand: &str) -> String {
    format!("decltype(::__cudakit_sign_of({operand}))::is_lost")
}

/// The clauses that `contract` lacks for its operands of which `is_unsigned` is true.
pub(super) fn missing_clauses(contract: &Contract, is_unsigned: &dyn Fn(&str) -> bool) -> String {
    let mut missing = String::new();
    for name in contract.names().filter(|it| is_unsigned(it)) {
        let clause = format!("require({name} >= 0)");
        if !contract.clause_texts().any(|it| it == clause) {
            missing.extend([" ", &clause]);
        }
    }
    missing
}
