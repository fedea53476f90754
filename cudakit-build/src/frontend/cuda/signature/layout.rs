//! The layout of a struct, as nvcc gives it.
//!
//! The lowered source lists a struct's members, but it is not C that has the struct's layout: it
//! shows `__int128` as `long long`, and C has other rules for empty members, bases and packing. So
//! no size or offset is worked out here. Each is a [`Question`], and a struct whose questions nvcc
//! cannot answer is untyped.
//!
//! The size and each offset are asked twice: of the front end, which gives `sizeof` and `offsetof`,
//! and of the code generator, which gives the addresses that kernels use. The two can differ, as for
//! a struct that derives from a packed one with an initialiser, and then neither can be relied on.

use std::{
    cell::RefCell,
    fmt::{self, Display},
};

use cudakit_core::interface::{Field, Layout, Scalar, Type};

use super::query::{Answer, Answers, ORIGIN, Question};
use crate::support::demangle;

/// A member of a struct, whose place is not known yet.
pub(super) struct Member<'a> {
    /// The lowered name, which is empty for an anonymous union or struct.
    pub(super) name: &'a str,
    pub(super) ty: Type,
    /// The size of `ty`, unless it is opaque.
    pub(super) size: Option<u64>,
    /// The lowered names of its parts: its own, or those of an anonymous member's members.
    pub(super) parts: Vec<&'a str>,
}

/// Gives the layouts that nvcc has told, and collects the questions that it has not been asked.
#[derive(Default)]
pub(super) struct Layouts {
    pub(super) answers: Answers,
    /// It may hold a question twice.
    pub(super) unasked: RefCell<Vec<Question>>,
}

/// Why a struct has no layout, worded to follow its name.
pub(super) enum Unconfirmed {
    Name,
    Place(String),
    Size(String),
    Overlap(String),
    Disputed,
}

impl Display for Unconfirmed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name => write!(f, "has a name by which nvcc cannot be asked for its layout"),
            Self::Place(name) => write!(
                f,
                "has the member `{name}`, whose offset nvcc does not tell"
            ),
            Self::Size(name) => write!(
                f,
                "has the member `{name}`, whose type has another size in Rust"
            ),
            Self::Disputed => write!(
                f,
                "has one layout in nvcc's `sizeof` and `offsetof`, and another in its code"
            ),
            Self::Overlap(name) => write!(f, "has the member `{name}`, which overlaps the next"),
        }
    }
}

/// Where nvcc puts a member.
#[derive(Clone, Copy)]
struct Extent {
    start: u64,
    end: u64,
    align: u64,
}

impl Layouts {
    /// The layout of the struct with the lowered `tag`, and its `members` as fields.
    ///
    /// While questions are unasked, the result is a placeholder that lets mapping go on, so that
    /// one pass over the kernels collects the questions of every struct.
    pub(super) fn of(
        &self,
        tag: &str,
        members: Vec<Member<'_>>,
    ) -> Result<(Layout, Vec<Field>), Unconfirmed> {
        let class = class(tag).ok_or(Unconfirmed::Name)?;
        let unasked = self.unasked.borrow().len();
        // The name may lead to another type, as when an anonymous namespace has one of the same.
        let is_same = matches!(
            self.ask(Question::Constant(format!("({class}*)0"))),
            Some(Answer::RecordPointer(found)) if demangle::is_same_type(found, tag)
        );
        let size = self.integer(format!("sizeof({class})"));
        let align = self.integer(format!("__alignof({class})"));
        let stride = self.computed(format!("(char*)(({class}*){ORIGIN} + 1)"));
        let placed = Vec::from_iter(members.into_iter().map(|it| self.place(&class, it)));
        if self.unasked.borrow().len() > unasked {
            return Ok((Scalar::U8.layout(), Vec::new()));
        }

        let whole = size.zip(align).filter(|_| is_same);
        let whole = whole.and_then(|(size, align)| Layout::new(size, align));
        let whole = whole.ok_or(Unconfirmed::Name)?;
        let mut placed = placed.into_iter().collect::<Result<Vec<_>, _>>()?;
        if stride != size {
            return Err(Unconfirmed::Disputed);
        }
        placed.sort_by_key(|(_, extent)| extent.start);

        let mut fields = Vec::new();
        let mut limit = whole.size();
        for (member, Extent { start, end, align }) in placed.into_iter().rev() {
            let overlap = || Unconfirmed::Overlap(source_name(member.name).into());
            if start >= end || end > limit {
                return Err(overlap());
            }
            let mut ty = member.ty;
            if let Type::Opaque { layout, .. } = &mut ty {
                // An anonymous member has no `sizeof`. It gets the padding after its last part.
                let size = (end - start).next_multiple_of(align).min(limit - start);
                *layout = Some(Layout::new(size, align).ok_or_else(overlap)?);
            }
            fields.push(Field {
                offset: start,
                name: member.name.into(),
                ty,
            });
            limit = start;
        }
        fields.reverse();
        Ok((whole, fields))
    }

    /// Finds where `member` is in `class`, and checks that its Rust type fills that place.
    fn place<'a>(
        &self,
        class: &str,
        mut member: Member<'a>,
    ) -> Result<(Member<'a>, Extent), Unconfirmed> {
        let name = || source_name(member.name).to_owned();
        let accesses = Vec::from_iter(member.parts.iter().map(|it| self.access(class, it)));
        let extents = Vec::from_iter(accesses.iter().map(|it| self.extent(it.as_ref()?)));
        let used = Vec::from_iter(
            accesses
                .iter()
                .map(|it| self.computed(it.as_ref()?.address.clone())),
        );

        // Behind pointers and in arrays too, lowering shows a 128-bit integer as `long long`.
        let leaf = match (member.ty.leaf(), &accesses[..]) {
            (&Type::Scalar(scalar), [Some(Access { value, .. })]) => {
                let stars = "*".repeat(member.ty.depth());
                Some((scalar, self.integer(format!("sizeof({stars}{value})"))))
            }
            _ => None,
        };

        let mut whole = None;
        for (extent, used) in extents.into_iter().zip(used) {
            let (extent, used) = extent.zip(used).ok_or_else(|| Unconfirmed::Place(name()))?;
            if extent.start != used {
                return Err(Unconfirmed::Disputed);
            }
            whole = Some(extent.joined(whole.unwrap_or(extent)));
        }
        let extent = whole.ok_or_else(|| Unconfirmed::Place(name()))?;
        match leaf {
            Some((Scalar::I64, Some(16))) => member.widen(Scalar::I128),
            Some((Scalar::U64, Some(16))) => member.widen(Scalar::U128),
            Some((scalar, size)) if size != Some(scalar.layout().size()) => {
                return Err(Unconfirmed::Size(name()));
            }
            _ => {}
        }
        match member.size {
            Some(size) if size != extent.end - extent.start => {
                Err(Unconfirmed::Size(source_name(member.name).into()))
            }
            _ => Ok((member, extent)),
        }
    }

    /// Lowering spells `ö` as `_u00f6`, which a name in the source may hold as well.
    fn access(&self, class: &str, lowered: &str) -> Option<Access> {
        let plain = Access::new(class, lowered, |name| name.into())?;
        let escaped = Access::new(class, lowered, with_escapes)?;
        let exists = |it: &Access| self.integer(format!("sizeof({})", it.value)).is_some();
        let is_plain = plain.value == escaped.value || exists(&plain);
        Some(if is_plain { plain } else { escaped })
    }

    fn extent(&self, Access { offset, value, .. }: &Access) -> Option<Extent> {
        // `?` comes after all three calls, so that one pass collects all three questions.
        let start = self.integer(offset.clone());
        let size = self.integer(format!("sizeof({value})"));
        let align = self.integer(format!("__alignof(__decltype({value}))"));
        let layout = Layout::new(size?, align?)?;
        Some(Extent {
            start: start?,
            end: start?.checked_add(layout.size())?,
            align: layout.align(),
        })
    }

    /// The value of a constant expression.
    fn integer(&self, expression: String) -> Option<u64> {
        self.ask(Question::Constant(expression))?.unsigned()
    }

    /// How far beyond [`ORIGIN`] device code finds this address.
    fn computed(&self, address: String) -> Option<u64> {
        self.ask(Question::Computed(format!("{address} - {ORIGIN}")))?
            .unsigned()
    }

    fn ask(&self, question: Question) -> Option<&Answer> {
        let answer = self.answers.get(&question);
        if answer.is_none() {
            self.unasked.borrow_mut().push(question);
        }
        answer?.as_ref()
    }
}

impl Extent {
    fn joined(self, other: Self) -> Self {
        Self {
            start: self.start.min(other.start),
            end: self.end.max(other.end),
            align: self.align.max(other.align),
        }
    }
}

impl Member<'_> {
    /// Makes `wide` the integer of a member that was lowered with one of half its size.
    fn widen(&mut self, wide: Scalar) {
        let (mut ty, mut is_inline) = (&mut self.ty, true);
        loop {
            is_inline &= !matches!(ty, Type::Pointer { .. });
            match ty {
                Type::Pointer { to: inner, .. } | Type::Array(_, inner) => ty = inner,
                _ => break,
            }
        }
        *ty = Type::Scalar(wide);
        if is_inline {
            self.size = self.size.map(|it| it * 2);
        }
    }
}

/// The C++ expressions that reach a member.
struct Access {
    /// Its offset in the whole struct, as a constant.
    offset: String,
    /// Its address in a struct at [`ORIGIN`].
    address: String,
    /// The member itself, for `sizeof` and `decltype`.
    value: String,
}

impl Access {
    /// Reaches the member with the `lowered` name in `class`, through each base that holds it.
    fn new(class: &str, lowered: &str, spell: fn(&str) -> String) -> Option<Self> {
        // A cast leaves a null pointer null, so the struct is imagined at another address.
        const ADDRESS: &str = "65536";

        let (bases, own) = split_bases(lowered);
        let bases = bases.iter().map(|it| self::class(&format!("_Z{it}")));
        let bases = bases.collect::<Option<Vec<_>>>()?;
        let holder = bases.last().map_or(class, String::as_str);
        let holder_at = |address| {
            let cast = |pointer, base| format!("static_cast<{base}*>({pointer})");
            bases.iter().fold(format!("({class}*){address}"), cast)
        };
        let mut offset = format!("(unsigned long long){} - {ADDRESS}", holder_at(ADDRESS));
        let own = own.map(spell);
        let path = own.as_ref().map(|it| format!(".{it}")).unwrap_or_default();
        offset.extend(own.map(|it| format!(" + __builtin_offsetof({holder}, {it})")));
        let member = format!("(*{}){path}", holder_at(ORIGIN));
        Some(Self {
            offset,
            // Both keep the member's own `operator&` out of it. For MSVC, the cast to a reference makes a copy.
            address: match cfg!(windows) {
                true => format!("(const volatile char*)__builtin_addressof({member})"),
                false => format!("&(const volatile char&){member}"),
            },
            value: format!("(*({holder}*)0){path}"),
        })
    }
}

/// `name` with each `_u00f6` as the universal character name `\u00f6`.
fn with_escapes(name: &str) -> String {
    let is_escape = |at: usize| {
        let digits = name.get(at + "_u".len()..at + "_u00f6".len());
        name[at..].starts_with("_u") && digits.is_some_and(|it| u16::from_str_radix(it, 16).is_ok())
    };
    let letters = name.char_indices();
    String::from_iter(letters.map(|(at, it)| if is_escape(at) { '\\' } else { it }))
}

/// The C++ for the class with the lowered `tag`.
fn class(tag: &str) -> Option<String> {
    let name = demangle::source(tag)?;
    Some(format!("__cudakit_class<int {name}::*>::type"))
}

/// The mangled bases in a member's lowered name, outermost first, and its name in the last of them.
///
/// A base class is lowered to the member `__b_4Base`, which has no name of its own. Where a derived
/// class may use the base's tail padding, each of its members is lowered to `__b_4Base_x` instead.
pub(super) fn split_bases(lowered: &str) -> (Vec<&str>, Option<&str>) {
    let (mut bases, mut name) = (Vec::new(), lowered);
    while let Some(base) = name.strip_prefix("__b_") {
        let rest = demangle::after_name(base).unwrap_or_default();
        bases.push(&base[..base.len() - rest.len()]);
        match rest.strip_prefix('_') {
            Some(rest) => name = rest,
            None => return (bases, None),
        }
    }
    (bases, Some(name))
}

/// What the source calls the member with the `lowered` name. A base class is `base`.
pub(super) fn source_name(lowered: &str) -> &str {
    split_bases(lowered).1.unwrap_or("base")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_member_keeps_its_name_whatever_its_base_is_called() {
        for base in ["4Base", "N2nn4BaseE", "4BaseIfE", "3Mid___b_4Base"] {
            assert_eq!(source_name(&format!("__b_{base}_x")), "x");
            assert_eq!(source_name(&format!("__b_{base}")), "base");
        }
        assert_eq!(
            split_bases("__b_3Mid___b_4BaseIfE_x"),
            (vec!["3Mid", "4BaseIfE"], Some("x"))
        );
    }
}
