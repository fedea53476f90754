//! `__constant__` and `__device__` variables.

use cudakit::KernelErrorKind as Kind;
use cudakit_stand_in::Machine;

use crate::{areas, assert_matches};

#[test]
fn a_variable_reads_back_what_was_written_whole_or_in_part() {
    Machine::new().run(|driver| {
        let (gpu, math) = areas::open(driver);
        let taps = math.taps().unwrap();
        drop(math);
        taps.write(&gpu, &[1.0, 2.0, 3.0, 4.0]).unwrap();
        taps.write_slice(&gpu, 2, &[7.0]).unwrap();
        assert_eq!(taps.read(&gpu).unwrap(), [1.0, 2.0, 7.0, 4.0]);
        let mut tail = [0.0; 3];
        taps.read_slice(&gpu, 1, &mut tail).unwrap();
        assert_eq!(tail, [2.0, 7.0, 4.0]);
    });
}

#[test]
fn a_range_past_the_arrays_end_is_refused() {
    Machine::new().run(|driver| {
        let (gpu, math) = areas::open(driver);
        for start in [3, usize::MAX] {
            let error = math.taps().unwrap().write_slice(&gpu, start, &[0.0; 2]);
            assert_matches!(error.unwrap_err().kind(), Kind::OutOfRange { len: 4, .. });
        }
    });
}

#[test]
fn a_variable_by_name_is_checked_for_its_name_tier_and_size() {
    Machine::new().devices([80]).run(|driver| {
        let (_gpu, math) = areas::open(driver);
        let kind = |name| {
            unsafe { math.variable::<u32>(name) }
                .unwrap_err()
                .kind()
                .clone()
        };
        assert_matches!(kind("tap"), Kind::Unknown { ref similar, .. } if similar == &["taps"]);
        assert_matches!(kind("late"), Kind::NotInTier { .. });
        assert_matches!(
            kind("taps"),
            Kind::VariableSize {
                size: 16,
                given: 4,
                ..
            }
        );
    });
}

#[test]
fn launchers_refuse_a_module_whose_variable_has_another_type_of_its_size() {
    use cudakit::__private::{Launchers, VariableInfo};

    static VARIABLES: [VariableInfo; 1] = [VariableInfo::new("late", "late", 0, "f32")];
    static EARLIER: cudakit::AreaPtx =
        unsafe { cudakit::AreaPtx::new("math", &[], &[], &[], &[], &VARIABLES) };
    Machine::new().run(|driver| {
        let module = cudakit::Module::clone(&areas::open(driver).1);
        let error = Launchers::adopt(module, &EARLIER).unwrap_err().to_string();
        assert!(
            error.contains("variable `late` is `u32`, not `f32`"),
            "{error}"
        );
    });
}
