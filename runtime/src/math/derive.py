"""Derives single/constants.rs and double/constants.rs. It needs mpmath; run `cargo fmt` afterwards."""

import struct
from pathlib import Path

from mpmath import atan, cos, erf, erfc, exp, expm1, floor, ldexp, log, log1p, matrix, mp, mpf, nint, pi, qr_solve
from mpmath import sin, sqrt, tanh

mp.prec = 300


class Precision:
    def __init__(self, folder, width, digits, far, erfc_centre, erfc_end):
        self.folder, self.width, self.digits = folder, width, digits
        self.far, self.erfc_centre, self.erfc_end = far, mpf(erfc_centre), mpf(erfc_end)
        self.items = []

    def rounded(self, x, digits=None):
        with mp.workprec(digits or self.digits):
            return +x

    def literal(self, x):
        """The shortest text that reads back as `x`, rounded."""
        x, form = float(self.rounded(x)), "f" if self.width == 32 else "d"
        shorter = (float(f"{x:.{places}e}") for places in range(17))
        return repr(next(y for y in shorter if struct.pack(form, y) == struct.pack(form, x)))

    def put(self, name, doc, value):
        if isinstance(value, list):
            ty, text = f"[F; {len(value)}]", f"[{', '.join(map(self.literal, value))}]"
        else:
            ty, text = "F", self.literal(value)
        self.items.append(f"/// {doc}\npub const {name}: {ty} = {text};")

    def split(self, name, what, x, digits=None):
        head = self.rounded(x, digits or self.digits // 2)
        self.put(name, f"{what}, as a head of {digits or self.digits // 2} bits and the rest.", [head, x - head])

    def fit(self, function, weight, low, high, tolerance):
        """The shortest polynomial whose weighted error is under `tolerance` half-ulps; the highest power is first.

        Least squares on Chebyshev nodes is close to minimax. The coefficients are rounded one by one, lowest first,
        and the others are fitted again to make up for it.
        """
        nodes = [(low + high) / 2 + (high - low) / 2 * cos(pi * (k + mpf(0.5)) / 64) for k in range(64)]
        points = [(x, function(x), weight(x)) for x in nodes]

        def solve(fixed, count):
            rows = [[w * x**k for k in range(len(fixed), count)] for x, _, w in points]
            rest = [w * (y - sum(c * x**k for k, c in enumerate(fixed))) for x, y, w in points]
            return fixed + list(qr_solve(matrix(rows), matrix(rest))[0])

        def error(all):
            worst = max(abs(w * (y - sum(c * x**k for k, c in enumerate(all)))) for x, y, w in points)
            return ldexp(worst, self.digits)

        count = next(count for count in range(2, 33) if error(solve([], count)) < tolerance)
        fixed = []
        while len(fixed) < count:
            fixed.append(self.rounded(solve(fixed, count)[len(fixed)]))
        return fixed[::-1]

    def polynomial(self, name, doc, *fitting):
        self.put(name, doc, self.fit(*fitting))

    def odd_tail(self, name, function, end, tolerance):
        """`function(x) = x + x³ P(x²)`"""
        doc = f"`{name.lower()}(x) = x + x³ P(x²)` up to {float(end):.3}."
        tail = lambda z: (function(sqrt(z)) / sqrt(z) - 1) / z
        self.polynomial(name, doc, tail, lambda z: z, mpf(0), end**2, tolerance)

    def derive(self):
        self.split("LN_2", "ln 2", log(2))
        self.split("LOG2_E", "1 / ln 2", 1 / log(2))
        self.split("TWO_THIRDS", "2 / 3", mpf(2) / 3)
        self.split("HALF_PI", "π / 2", pi / 2)
        self.split("QUARTER_PI", "π / 4", pi / 4, self.digits - 3)

        end = log(2) / 2 * mpf(1.001)
        tail = lambda r: (expm1(r) - r) / r**2
        self.polynomial("EXP", "`exp(r) = 1 + r + r² P(r)` within ln 2 / 2.", tail, lambda r: r**2, -end, end, 0.08)

        end = (3 - 2 * sqrt(2)) ** 2 * mpf(1.001)
        series = lambda z: (log1p(sqrt(z)) - log1p(-sqrt(z))) / sqrt(z)
        doc = "`ln((1 + s) / (1 - s)) = 2s + s³ P(s²)` up to 3 - 2√2."
        self.polynomial("LOG", doc, lambda z: (series(z) - 2) / z, lambda z: z / 2, mpf(0), end, 0.1)
        doc = "The same logarithm as `2s / 3 (3 + s² + s⁴ P(s²))`, to the precision that `pow` needs."
        tail = lambda z: (series(z) * 3 / 2 - 3 - z) / z**2
        self.polynomial("POW", doc, tail, lambda z: z**2 / 3, mpf(0), end, 0.003 if self.width == 32 else 0.0004)

        end = pi / 4 * mpf(1.001)
        self.odd_tail("SIN", sin, end, 0.15)
        doc, tail = "`cos(x) = 1 - x² / 2 + x⁴ P(x²)` up to π / 4.", lambda z: (cos(sqrt(z)) - 1 + z / 2) / z**2
        self.polynomial("COS", doc, tail, lambda z: z**2, mpf(0), end**2, 0.1)
        self.odd_tail("ATAN", atan, mpf(0.5), 0.12)
        self.odd_tail("TANH", tanh, mpf(0.75), 0.15)
        tail = lambda z: erf(sqrt(z)) / sqrt(z) - 1
        self.polynomial("ERF", "`erf(x) = x + x P(x²)` up to 1.", tail, lambda z: 1, mpf(0), mpf(1), 0.15)

        centre = self.erfc_centre
        self.put("ERFC_CENTRE", "The `c` of `t = (x - c) / (x + c)`.", centre)
        self.put("ERFC_END", "From here on, `erfc` rounds to zero.", self.erfc_end)
        scaled = lambda x: (1 + 2 * x) * exp(x * x) * erfc(x) - 1
        end = (self.erfc_end - centre) / (self.erfc_end + centre)
        rising = self.fit(lambda t: scaled(centre * (1 + t) / (1 - t)), lambda t: 1, mpf(-1), end, 0.3)[::-1]
        self.put("ERFC_EVEN", "The `E` of `(1 + 2x) exp(x²) erfc(x) = 1 + E(t²) + t O(t²)`.", rising[0::2][::-1])
        self.put("ERFC_ODD", "The `O` of the same.", rising[1::2][::-1])

        rest, parts, half = pi / 2, [], (self.digits + 1) // 2
        for last_bit in (half - 1, self.digits, self.digits + half + 1):
            parts.append(ldexp(nint(ldexp(rest, last_bit)), -last_bit))
            rest -= parts[-1]
        self.put("HALF_PI_PARTS", "π / 2 as a sum. All but the last have about half of their bits.", parts + [rest])
        self.put("FAR", "The angles from here on need more of π than that.", mpf(2) ** self.far)
        count, lowest = 7 if self.width == 32 else 19, self.far - (self.digits - 1)
        with mp.workprec(2000):
            bits = int(floor(ldexp(2 / pi, lowest + count * self.width - 2)))
        words = [f"{bits >> (self.width * k) & (2**self.width - 1):#_x}" for k in reversed(range(count))]
        doc = "/// The bits of 2 / π. Times the last place of [`FAR`], the first is worth two."
        self.items.append(f"{doc}\npub const TWO_OVER_PI: [Bits; {count}] = [{', '.join(words)}];")

        header = "//! Written by `derive.py`. Polynomials start with the highest power.\n"
        header += "#![allow(clippy::approx_constant, clippy::excessive_precision)]\n\nuse super::{Bits, F};\n\n"
        path = Path(__file__).parent / self.folder / "constants.rs"
        path.write_text(header + "\n".join(self.items) + "\n", encoding="utf-8")


Precision("single", 32, 24, far=10, erfc_centre=2, erfc_end=10.125).derive()
Precision("double", 64, 53, far=20, erfc_centre=4, erfc_end=27.375).derive()
