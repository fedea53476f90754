// The host includes this too, where the same names are those of `std`.

/// Each function that both have, at a point between 0 and 1.
macro_rules! functions {
    ($x:ident) => {
        [
            $x.mul_add(3.0, 2.0),
            $x.sqrt(),
            $x.cbrt(),
            $x.hypot(2.0),
            $x.powf(2.5),
            $x.powi(-3),
            $x.exp(),
            $x.exp2(),
            $x.exp_m1(),
            $x.ln(),
            $x.ln_1p(),
            $x.log2(),
            $x.log10(),
            $x.sin(),
            $x.cos(),
            $x.tan(),
            $x.asin(),
            $x.acos(),
            $x.atan(),
            $x.atan2(2.0),
            $x.sinh(),
            $x.cosh(),
            $x.tanh(),
            $x.asinh(),
            ($x + 1.0).acosh(),
            $x.atanh(),
            ($x - 3.0).floor(),
            ($x - 3.0).ceil(),
            ($x - 3.0).trunc(),
            ($x + 2.0).round(),
            ($x + 2.0).round_ties_even(),
        ]
    };
}
