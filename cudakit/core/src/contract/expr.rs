//! The integer expressions of a contract: their operators, their arithmetic and their text.

use super::Name;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Expr {
    /// Never negative.
    Number(i128),
    /// The integer with this index among the contract's names.
    Name(usize),
    /// `len(p)`, of the buffer with this index among them.
    Len(usize),
    /// `-`, `!` or `~`.
    Unary(char, Box<Expr>),
    Binary(Operator, Box<[Expr; 2]>),
    /// `a ? b : c`.
    Choice(Box<[Expr; 3]>),
}

/// How tightly `?:`, a unary operator, and a call or a name bind.
const CHOICE: u8 = 0;
const UNARY: u8 = 11;
const CALL: u8 = 12;

macro_rules! operators {
    ($($variant:ident $text:literal $precedence:expr,)*) => {
        /// An operator or a function of two integers.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub(crate) enum Operator { $($variant,)* }

        impl Operator {
            pub fn named(text: &str) -> Option<Self> {
                match text { $($text => Some(Self::$variant),)* _ => None }
            }

            pub fn text(self) -> &'static str {
                match self { $(Self::$variant => $text,)* }
            }

            /// As in C++.
            pub fn precedence(self) -> u8 {
                match self { $(Self::$variant => $precedence,)* }
            }
        }
    };
}

operators! {
    Or "||" 1, And "&&" 2, BitOr "|" 3, BitXor "^" 4, BitAnd "&" 5,
    Equal "==" 6, NotEqual "!=" 6,
    Less "<" 7, LessOrEqual "<=" 7, Greater ">" 7, GreaterOrEqual ">=" 7,
    ShiftLeft "<<" 8, ShiftRight ">>" 8, Add "+" 9, Subtract "-" 9,
    Multiply "*" 10, Divide "/" 10, Remainder "%" 10,
    CeilDiv "ceil_div" CALL, Min "min" CALL, Max "max" CALL,
}

/// Why an expression has no value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Undefined {
    Overflow,
    DivisionByZero,
    NegativeShift,
    /// The name with this index is not a value, or not a buffer with a length.
    Name(usize),
}

impl Operator {
    pub fn is_function(self) -> bool {
        self.precedence() == CALL
    }

    pub fn is_comparison(self) -> bool {
        matches!(self.precedence(), 6 | 7)
    }

    /// The exact result. As in C++, `/` rounds towards zero.
    pub fn apply(self, a: i128, b: i128) -> Result<i128, Undefined> {
        let result = match self {
            Self::Divide | Self::Remainder | Self::CeilDiv if b == 0 => {
                return Err(Undefined::DivisionByZero);
            }
            Self::ShiftLeft | Self::ShiftRight if b < 0 => return Err(Undefined::NegativeShift),
            Self::Add => a.checked_add(b),
            Self::Subtract => a.checked_sub(b),
            Self::Multiply => a.checked_mul(b),
            Self::Divide => a.checked_div(b),
            Self::Remainder => Some(a.wrapping_rem(b)),
            Self::CeilDiv => {
                let was_rounded_down = |quotient| quotient * b != a && (a < 0) == (b < 0);
                (a.checked_div(b)).map(|it| it + i128::from(was_rounded_down(it)))
            }
            Self::ShiftLeft if a == 0 => Some(0),
            Self::ShiftLeft => (b < 128).then(|| a << b).filter(|it| it >> b == a),
            Self::ShiftRight => Some(a >> b.min(127)),
            Self::BitOr => Some(a | b),
            Self::BitXor => Some(a ^ b),
            Self::BitAnd => Some(a & b),
            Self::Min => Some(a.min(b)),
            Self::Max => Some(a.max(b)),
            Self::Or => Some((a != 0 || b != 0).into()),
            Self::And => Some((a != 0 && b != 0).into()),
            Self::Equal => Some((a == b).into()),
            Self::NotEqual => Some((a != b).into()),
            Self::Less => Some((a < b).into()),
            Self::LessOrEqual => Some((a <= b).into()),
            Self::Greater => Some((a > b).into()),
            Self::GreaterOrEqual => Some((a >= b).into()),
        };
        result.ok_or(Undefined::Overflow)
    }
}

impl Expr {
    pub fn operands(&self) -> &[Self] {
        match self {
            Self::Number(_) | Self::Name(_) | Self::Len(_) => &[],
            Self::Unary(_, operand) => std::slice::from_ref(operand),
            Self::Binary(_, operands) => &operands[..],
            Self::Choice(operands) => &operands[..],
        }
    }

    /// Its text, with no more parentheses than it needs.
    pub fn spell(&self, names: &[Name]) -> String {
        let within = |operand: &Self, precedence| match operand.precedence() < precedence {
            true => format!("({})", operand.spell(names)),
            false => operand.spell(names),
        };
        match self {
            Self::Number(number) => number.to_string(),
            Self::Name(at) => names[*at].text.clone(),
            Self::Len(at) => format!("len({})", names[*at].text),
            Self::Unary(sign, operand) => format!("{sign}{}", within(operand, UNARY)),
            Self::Binary(function, operands) if function.is_function() => {
                let [a, b] = operands.each_ref().map(|it| it.spell(names));
                format!("{}({a}, {b})", function.text())
            }
            Self::Binary(operator, operands) => format!(
                "{} {} {}",
                within(&operands[0], operator.precedence()),
                operator.text(),
                within(&operands[1], operator.precedence() + 1)
            ),
            Self::Choice(operands) => format!(
                "{} ? {} : {}",
                within(&operands[0], CHOICE + 1),
                operands[1].spell(names),
                operands[2].spell(names)
            ),
        }
    }

    fn precedence(&self) -> u8 {
        match self {
            Self::Choice(_) => CHOICE,
            Self::Binary(operator, _) => operator.precedence(),
            Self::Unary(..) => UNARY,
            Self::Number(_) | Self::Name(_) | Self::Len(_) => CALL,
        }
    }
}
