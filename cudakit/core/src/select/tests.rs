use proptest::{prelude::*, sample, test_runner::RngSeed};

use super::*;
use crate::{
    hash::ArtifactHash,
    target::{
        Arch, ArchVariant, ArtifactKind,
        ArtifactKind::{Cubin, Ptx},
        ComputeCapability, CudaVersion, PtxTier,
    },
};

const TARGETS: &[&str] = &[
    "75", "80", "86", "87", "89", "90", "90a", "100", "100f", "100a", "103", "103f", "103a", "110",
    "120", "120f", "121a",
];
const TOOLKIT: CudaVersion = CudaVersion::new(13, 0);

fn candidate(kind: ArtifactKind, target: &str) -> Candidate {
    let target: Arch = target.parse().unwrap();
    let min_driver = match kind {
        Cubin => TOOLKIT,
        Ptx => crate::target::first_isa(target).min_driver(),
    };
    let hash = ArtifactHash::from_bytes([0; 32]);
    crate::select::candidate(kind, target, target.into(), min_driver, hash)
}

fn select(cubins: &str, ptx: &str, device: &str, policy: &Policy) -> Selection {
    let cubins = cubins.split_whitespace().map(|it| candidate(Cubin, it));
    let ptx = ptx.split_whitespace().map(|it| candidate(Ptx, it));
    let candidates = cubins.chain(ptx).collect();
    crate::select::select(candidates, device.parse().unwrap(), TOOLKIT, policy)
}

#[test]
fn each_step_of_the_order_wins_over_the_next() {
    let older = Policy::new().older_cubins(true);
    for (cubins, expected) in [
        ("100 100f 103 103f 103a", "cubin sm_103a"),
        ("100 100f 103 103f", "cubin sm_103f"),
        ("100 100f 103", "cubin sm_103"),
        ("100 100f 100a", "cubin sm_100f"),
        ("100 100a", "cubin sm_100"),
        ("90 100a 120", "ptx sm_100"),
    ] {
        let selection = select(cubins, "80 90a 100 120", "10.3", &older);
        assert_eq!(selection.chosen().unwrap().to_string(), expected);
    }
}

#[test]
fn thor_takes_ptx_under_its_old_name_and_prefers_its_new_one() {
    for (ptx, expected) in [
        ("90 100f 101a", "ptx sm_101a"),
        ("90 100f 101f", "ptx sm_101f"),
        ("101a 110a", "ptx sm_110a"),
        ("90 100a 103f", "ptx sm_90"),
    ] {
        let selection = select("100 120", ptx, "11.0", &Policy::new());
        assert_eq!(selection.chosen().unwrap().to_string(), expected);
    }
}

#[test]
fn the_explanation_gives_each_losers_reason() {
    let policy = Policy::new().max_tier("86".parse().unwrap());
    assert_eq!(
        select("75 80", "75 80 89 90", "8.9", &policy).to_string(),
        "compute capability 8.9 with a driver for CUDA 13.0 gets ptx sm_80
  cubin sm_75    does not run on 8.9
  cubin sm_80    made for an earlier GPU; `Policy::older_cubins` allows it
  ptx sm_75      would work, but another fits better
  ptx sm_80      chosen
  ptx sm_89      the policy excludes compute_89
  ptx sm_90      cannot be compiled for 8.9"
    );
}

#[test]
fn with_no_artifact_the_explanation_gives_the_way_out() {
    let no_jit = Policy::new().jit(Jit::Forbid);
    let text = |ptx| select("90", ptx, "8.9", &no_jit).to_string();
    assert!(text("80").contains("relax the selection policy"));
    assert!(text("90").contains("build for sm_89"));
}

#[derive(Debug, Clone)]
struct Case {
    candidates: Vec<Candidate>,
    device: ComputeCapability,
    driver: CudaVersion,
    policy: Policy,
}

impl Case {
    fn select(&self) -> Selection {
        let candidates = self.candidates.clone();
        crate::select::select(candidates, self.device, self.driver, &self.policy)
    }

    fn choice(&self) -> Option<Candidate> {
        self.select().chosen().copied()
    }
}

prop_compose! {
    fn policy()(
        jit in sample::select(&[Jit::Allow, Jit::Allow, Jit::Forbid, Jit::Force][..]),
        older in any::<bool>(),
        max in prop::option::weighted(0.3, sample::select(TARGETS)),
        tiers in prop::option::weighted(0.3, sample::subsequence(TARGETS, 0..TARGETS.len())),
    ) -> Policy {
        let mut policy = Policy::new().jit(jit).older_cubins(older);
        if let Some(max) = max {
            policy = policy.max_tier(max.parse().unwrap());
        }
        if let Some(tiers) = tiers {
            policy = policy.tiers(tiers.iter().map(|it| it.parse().unwrap()).collect());
        }
        policy
    }
}

prop_compose! {
    fn case()(
        cubins in sample::subsequence(TARGETS, 0..TARGETS.len()),
        ptx in sample::subsequence(TARGETS, 0..8),
        major in 7_u32..=13,
        minor in sample::select(&[0, 0, 0, 1, 3, 5, 6, 7, 9][..]),
        driver in sample::select(&[11040, 12000, 12080, 13000, 13000, 14000][..]),
        policy in policy(),
    ) -> Case {
        let cubins = cubins.iter().map(|it| candidate(Cubin, it));
        Case {
            candidates: cubins.chain(ptx.iter().map(|it| candidate(Ptx, it))).collect(),
            device: ComputeCapability::new(major, minor),
            driver: CudaVersion::from_code(driver),
            policy,
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_choice_suits_the_device_the_driver_and_the_policy(case in case()) {
        let selection = case.select();
        let winners = selection.candidates().iter().filter(|it| it.rejection().is_none());
        prop_assert!(winners.count() <= 1);
        if let Some(chosen) = selection.chosen() {
            let (target, policy) = (chosen.target(), &case.policy);
            prop_assert!(chosen.min_driver() <= case.driver);
            prop_assert!(policy.allows_tier(chosen.tier()));
            if chosen.kind() == Ptx {
                prop_assert!(policy.jit != Jit::Forbid && chosen.tier().compiles_for(case.device));
            } else {
                prop_assert!(policy.jit != Jit::Force && target.runs_on(case.device));
                let is_own = target.capability() == case.device
                    || target.variant() == ArchVariant::Family;
                prop_assert!(is_own || policy.older_cubins);
            }
        }
    }

    #[test]
    fn the_order_of_the_artifacts_does_not_matter(case in case(), turn in 0_usize..32) {
        let mut other = case.clone();
        other.candidates.reverse();
        let turn = turn % other.candidates.len().max(1);
        other.candidates.rotate_left(turn);
        prop_assert_eq!(other.choice(), case.choice());
    }

    #[test]
    fn an_artifact_is_outranked_exactly_if_it_would_win_alone(case in case()) {
        for verdict in case.select().candidates() {
            let alone = Case { candidates: vec![*verdict], ..case.clone() };
            let would_work = matches!(verdict.rejection(), None | Some(Rejection::Outranked));
            prop_assert_eq!(alone.choice().is_some(), would_work);
            prop_assert!(!would_work || case.choice().is_some());
        }
    }

    #[test]
    fn dropping_a_loser_never_changes_the_choice(case in case()) {
        for (index, verdict) in case.select().candidates().iter().enumerate() {
            let mut fewer = case.clone();
            fewer.candidates.remove(index);
            prop_assert_eq!(fewer.choice() == case.choice(), verdict.rejection().is_some());
        }
    }

    #[test]
    fn ptx_wins_only_as_the_highest_tier_with_no_cubin_left(case in case()) {
        if let Some(chosen) = case.choice().filter(|it| it.kind() == Ptx) {
            for other in case.select().candidates() {
                if other.rejection() == Some(Rejection::Outranked) {
                    prop_assert!(other.kind() == Ptx && other.tier() < chosen.tier());
                }
            }
        }
    }

    #[test]
    fn the_driver_needed_is_the_oldest_that_helps(case in case()) {
        let with = |driver| Case { driver, ..case.clone() }.choice();
        let helpful = (11000..=14000).step_by(10).map(CudaVersion::from_code)
            .find(|&driver| case.choice().is_none() && with(driver).is_some());
        prop_assert_eq!(case.select().driver_needed(), helpful);
    }

    #[test]
    fn a_future_device_gets_the_highest_plain_tier(case in case(), major in 13_u32..30) {
        let future = Case {
            device: ComputeCapability::new(major, 0),
            driver: CudaVersion::new(20, 0),
            policy: Policy::new(),
            ..case
        };
        let is_plain = |it: &&Candidate| it.kind() == Ptx && it.target().variant() == ArchVariant::Base;
        let highest: Option<PtxTier> = future.candidates.iter().filter(is_plain).map(Candidate::tier).max();
        prop_assert_eq!(future.choice().map(|it| it.tier()), highest);
    }
}
