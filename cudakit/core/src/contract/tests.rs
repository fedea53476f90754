use num_bigint::{BigInt, Sign};
use proptest::{prelude::*, test_runner::RngSeed};

use super::{expr::Operator, *};

/// Integers by their positions, and buffers of those lengths.
struct Given(Vec<i128>);

impl Arguments for Given {
    fn integer(&self, at: Place, _: u8, _: bool) -> Option<i128> {
        Some(self.0[at.argument])
    }

    fn buffer(&self, at: Place, _: bool) -> Buffer {
        let len = self.0[at.argument] as usize;
        Buffer::Measured { len, address: 0 }
    }
}

/// Holds `a`, `b` and `c`, in this order, against `clauses`.
fn check(clauses: &str, values: &[i128]) -> Result<Geometry, Refusal> {
    let mut contract = Contract::parse(clauses).unwrap();
    for name in &mut contract.names {
        let argument = usize::from(name.text.as_bytes()[0] - b'a');
        let at = Place {
            argument,
            offset: 0,
        };
        name.meaning = Meaning::Integer {
            at,
            size: 16,
            signed: true,
        };
    }
    contract.check(&Given(values.into()))
}

fn spelled(clauses: &str) -> String {
    Contract::parse(clauses).map_or_else(|it| it.to_string(), |it| it.to_string())
}

#[test]
fn operators_bind_as_in_cpp() {
    for (expression, value) in [
        ("2 + 3 * 4 - 10 / 3 % 2", 13),
        ("1 << 2 + 1", 8),
        ("10 - 3 - 2", 5),
        ("6 & 3 == 3 | 8 ^ 1", 9),
        ("1 < 2 == 1 || 0 && 0", 1),
        ("0 ? 1 : 0 ? 2 : 3", 3),
        ("-~+!0 + -7 / 2 + 9", 8),
        ("0x1fULL + 0b11 + 1'000 + 1_000_usize + true", 2035),
    ] {
        assert_eq!(
            check(&format!("shared({expression})"), &[]).unwrap().shared,
            value,
            "{expression}"
        );
    }
}

#[test]
fn a_contract_reads_the_same_however_it_is_spaced() {
    assert_eq!(
        spelled(
            "grid ( (a) ,b*( 2+ ns :: C ) ),len(p . x [ 0x2 ],sizeof ( unsigned  int * ))\trequire(!(a-(b-1)))"
        ),
        "grid(a, b * (2 + ns::C)) len(p.x[2], sizeof(unsigned int*)) require(!(a - (b - 1)))"
    );
}

#[test]
fn a_mistake_is_named_with_its_way_out() {
    let deep = format!("shared({}1{})", "(".repeat(500), ")".repeat(500));
    let (chain, long) = (
        format!("shared(1{})", "+1".repeat(1000)),
        "shared(1) ".repeat(2000),
    );
    for (clauses, message) in [
        ("", "expected a clause: threads, grid"),
        ("thread(n)", "require at `thread(n)`"),
        ("len(x)", "expected `,` at `)`"),
        ("grid(1, 2, 3, 4)", "expected `)` at `, 4)`"),
        ("threads(n", "expected `)`, but the text ends"),
        ("threads(1.5)", "an integer or a name at `1.5)`"),
        ("threads(010)", "an integer or a name"),
        ("threads((size_t)n)", "leave the cast out"),
        ("threads(n as usize)", "leave the cast out"),
        ("threads(x.len())", "`len(NAME)`"),
        ("threads(sqrt(n))", "one of the functions"),
        ("shared(sizeof(T;))", "a type or a parameter"),
        (&deep, "limit of 64 operations"),
        (&chain, "limit of 64 operations"),
        (&long, "limit of 4096"),
    ] {
        assert!(spelled(clauses).contains(message), "{}", spelled(clauses));
    }
}

/// What `expr` is with integers of any size, unless it or a part that is evaluated is outside an `i128`.
fn exactly(expr: &Expr, values: &[i128]) -> Option<BigInt> {
    let (value, is_true) = (
        |it| exactly(it, values),
        |it: &BigInt| it.sign() != Sign::NoSign,
    );
    let result = match expr {
        Expr::Number(number) => (*number).into(),
        Expr::Name(at) | Expr::Len(at) => values[*at].into(),
        Expr::Unary('-', a) => -value(a)?,
        Expr::Unary('~', a) => -value(a)? - 1,
        Expr::Unary(_, a) => (!is_true(&value(a)?)).into(),
        Expr::Choice(parts) => value(&parts[if is_true(&value(&parts[0])?) { 1 } else { 2 }])?,
        Expr::Binary(operator, parts) => {
            let (a, b) = (value(&parts[0])?, || value(&parts[1]));
            let divisor = || b().filter(is_true);
            // A shift by more gives the same, or is as far out of range.
            let shift = || u32::try_from(b()?.min(300.into())).ok();
            match operator {
                Operator::Or => (is_true(&a) || is_true(&b()?)).into(),
                Operator::And => (is_true(&a) && is_true(&b()?)).into(),
                Operator::BitOr => a | b()?,
                Operator::BitXor => a ^ b()?,
                Operator::BitAnd => a & b()?,
                Operator::Equal => (a == b()?).into(),
                Operator::NotEqual => (a != b()?).into(),
                Operator::Less => (a < b()?).into(),
                Operator::LessOrEqual => (a <= b()?).into(),
                Operator::Greater => (a > b()?).into(),
                Operator::GreaterOrEqual => (a >= b()?).into(),
                Operator::ShiftLeft => a << shift()?,
                Operator::ShiftRight => a >> shift()?,
                Operator::Add => a + b()?,
                Operator::Subtract => a - b()?,
                Operator::Multiply => a * b()?,
                Operator::Divide => a / divisor()?,
                Operator::Remainder => a % divisor()?,
                Operator::CeilDiv => {
                    // The least integer that is not below the fraction, whose denominator is made positive.
                    let (a, b) = (a * divisor()?, divisor()?.pow(2));
                    (-1..=1)
                        .map(|step| &a / &b + step)
                        .find(|it| it * &b >= a)?
                }
                Operator::Min => a.min(b()?),
                Operator::Max => a.max(b()?),
            }
        }
    };
    i128::try_from(&result).is_ok().then_some(result)
}

/// Zero, the ends of each integer type, and their neighbours.
fn edge() -> impl Strategy<Value = i128> + Clone {
    let ends = [0, 7, 8, 15, 16, 31, 32, 63, 64]
        .into_iter()
        .flat_map(|bits| [1_i128 << bits, -1 << bits]);
    let ends = Vec::from_iter(ends.chain([0, i128::MIN, i128::MAX]));
    (prop::sample::select(ends), -2..=1_i128).prop_map(|(end, step)| end.saturating_add(step))
}

fn expression() -> impl Strategy<Value = Expr> {
    let texts = "|| && | ^ & == != < <= > >= << >> + - * / % ceil_div min max".split(' ');
    let operators = Vec::from_iter(texts.map(|it| Operator::named(it).unwrap()));
    let leaf = prop_oneof![3 => (0..3_usize).prop_map(Expr::Name), 1 => (0..130_i128).prop_map(Expr::Number)];
    leaf.prop_recursive(3, 12, 3, move |inner| {
        let pair = (prop::sample::select(operators.clone()), [inner.clone(), inner.clone()]);
        prop_oneof![
            8 => pair.prop_map(|(operator, parts)| Expr::Binary(operator, parts.into())),
            2 => (prop::sample::select(&['-', '!', '~'][..]), inner.clone()).prop_map(|(sign, it)| Expr::Unary(sign, it.into())),
            1 => [inner.clone(), inner.clone(), inner].prop_map(|it| Expr::Choice(it.into())),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 4000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_shortcut_accepts_only_what_the_contract_does(
        values in [edge(), edge(), edge()],
        parts in prop::array::uniform4(prop::sample::select(&["a", "b", "len(c)", "0", "3", "a * b", "2 * len(c) * a"][..])),
        comparison in prop::sample::select(&["<=", ">=", "=="][..]),
    ) {
        let ([w, x, y, z], mut values) = (parts, values);
        values[2] = values[2].clamp(0, u64::MAX.into());
        let text = format!("grid({w}, {x}) block(8) len(c, {y}) require({z} {comparison} {w}); c=buffer@2+0");
        let mut contract: Contract = text.parse().unwrap();
        for name in contract.names.iter_mut().filter(|it| it.text != "c") {
            let at = Place { argument: usize::from(name.text == "b"), offset: 0 };
            name.meaning = Meaning::Integer { at, size: 16, signed: true };
        }
        let quick = contract.shortcut().unwrap().geometry(&values.map(|it| it.try_into().unwrap_or(-1)));
        let exact = contract.check(&Given(values.into())).ok();
        let is_small = values.iter().all(|it| (0..1 << 20).contains(it));
        prop_assert!(quick == exact || (quick.is_none() && !is_small), "{}", text);
    }

    /// The expression goes through its text, so the parser and the printer are held to it too.
    #[test]
    fn evaluation_is_exact_or_refused(expr in expression(), values in [edge(), edge(), edge()]) {
        let names = ["a", "b", "c"].map(|it| Name { text: it.into(), meaning: Meaning::Unknown });
        let (text, expected) = (expr.spell(&names), exactly(&expr, &values));
        let size = check(&format!("shared({text})"), &values).ok().map(|it| it.shared);
        prop_assert_eq!(size, expected.as_ref().and_then(|it| u64::try_from(it).ok()), "{}", text);

        let with_result = [&values[..], &[expected.as_ref().map_or(0, |it| it.try_into().unwrap())]].concat();
        let compared = check(&format!("require(({text}) == d)"), &with_result);
        prop_assert_eq!(compared.is_ok(), expected.is_some(), "{}", text);
        prop_assert!(compared.err().is_none_or(|it| it.reason.starts_with("it ")));
    }
}
