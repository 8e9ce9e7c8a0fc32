//! The user's choice between the driver's libraries and the fallbacks, and what came of it.

use std::fmt;
use std::str::FromStr;

use crate::Library;

/// How to get one library.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Mode {
    /// The driver's if the device lists it, else the fallback.
    #[default]
    Auto,
    /// The driver's, listed or not.
    Native,
    /// The fallback, even if the driver has the library.
    Fallback,
    /// The math functions that give the same bits on every device. Other libraries take this as [`Mode::Fallback`].
    Portable,
}

/// A [`Mode`] for each library. It parses from `fallback` or `assert=fallback,math=portable`; later items win.
///
/// In that text `math` sets both precisions, and `math_fp64` only the one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Choice([Mode; Library::ALL.len()]);

impl Choice {
    /// The same mode for every library.
    pub fn all(mode: Mode) -> Choice {
        Choice([mode; Library::ALL.len()])
    }

    /// This choice with another mode for one library.
    #[must_use]
    pub fn with(mut self, library: Library, mode: Mode) -> Choice {
        self.0[library as usize] = mode;
        self
    }

    /// The mode of one library.
    pub fn mode(&self, library: Library) -> Mode {
        self.0[library as usize]
    }

    /// The path that `library` takes on a device whose extension string is `extensions`.
    pub fn decide(&self, library: Library, extensions: &str) -> Decision {
        let listed = library.listed_in(extensions);
        let (path, reason) = match self.mode(library) {
            Mode::Auto if listed => (Path::Native, Reason::Listed),
            Mode::Auto => (Path::Fallback, Reason::NotListed),
            Mode::Native => (Path::Native, Reason::Chosen { listed }),
            Mode::Portable if is_math(library) => (Path::Portable, Reason::Chosen { listed }),
            Mode::Fallback | Mode::Portable => (Path::Fallback, Reason::Chosen { listed }),
        };
        Decision { library, path, reason }
    }
}

fn is_math(library: Library) -> bool {
    matches!(library, Library::Math | Library::MathFp64)
}

/// An item of a [`Choice`]'s text that was not understood.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "`{item}` is not a choice of device libraries: use auto, native or fallback, alone or as LIBRARY=MODE with commas \
     between, where LIBRARY is one of {}; the math libraries can also be portable",
    Library::ALL.map(Library::name).join(", ")
)]
pub struct ChoiceError {
    /// The item.
    pub item: String,
}

impl FromStr for Choice {
    type Err = ChoiceError;

    fn from_str(text: &str) -> Result<Choice, ChoiceError> {
        let mut items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
        items.try_fold(Choice::default(), |choice, item| {
            let error = || ChoiceError { item: item.into() };
            let (libraries, mode) = match item.split_once('=') {
                None => (Library::ALL.to_vec(), item),
                Some((name, mode)) => match Library::ALL.into_iter().find(|it| it.name() == name.trim()) {
                    Some(Library::Math) => (vec![Library::Math, Library::MathFp64], mode),
                    other => (vec![other.ok_or_else(error)?], mode),
                },
            };
            let mode = match mode.trim() {
                "auto" => Mode::Auto,
                "native" => Mode::Native,
                "fallback" => Mode::Fallback,
                "portable" if libraries.iter().copied().all(is_math) => Mode::Portable,
                _ => return Err(error()),
            };
            Ok(libraries.into_iter().fold(choice, |choice, library| choice.with(library, mode)))
        })
    }
}

/// Who defines a library's functions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Path {
    /// The driver: they stay imports.
    Native,
    /// falx, on top of what every driver has.
    Fallback,
    /// falx, with the same results on every device.
    Portable,
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Path::Native => "native",
            Path::Fallback => "fallback",
            Path::Portable => "portable",
        })
    }
}

/// Why a library took its path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reason {
    /// The device lists the library's extension.
    Listed,
    /// The device does not list it.
    NotListed,
    /// The user chose the path.
    Chosen {
        /// Whether the device lists the extension.
        listed: bool,
    },
}

/// The path of one library on one device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Decision {
    /// The library.
    pub library: Library,
    /// Who defines its functions.
    pub path: Path,
    /// Why.
    pub reason: Reason,
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let why = match self.reason {
            Reason::Listed => "the device lists",
            Reason::NotListed => "the device does not list",
            Reason::Chosen { listed: true } => "chosen; the device lists",
            Reason::Chosen { listed: false } => "chosen; the device does not list",
        };
        write!(f, "{}: {} ({why} {})", self.library, self.path, self.library.extension())
    }
}

/// The decisions for the libraries that a module imports.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Report(Vec<Decision>);

impl Report {
    /// Records a decision, unless there is one for its library.
    pub fn add(&mut self, decision: Decision) {
        if let Err(position) = self.0.binary_search_by_key(&decision.library, |it| it.library) {
            self.0.insert(position, decision);
        }
    }

    /// One decision for each library that is used.
    pub fn decisions(&self) -> &[Decision] {
        &self.0
    }

    /// The path of `library`, if it is used.
    pub fn path(&self, library: Library) -> Option<Path> {
        self.0.iter().find(|decision| decision.library == library).map(|decision| decision.path)
    }

    /// A library that was left to a driver that does not list it: the likely cause if the build fails.
    pub fn forced_native(&self) -> Option<Library> {
        let is_forced = |it: &&Decision| it.path == Path::Native && it.reason == Reason::Chosen { listed: false };
        self.0.iter().find(is_forced).map(|decision| decision.library)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0[..] {
            [] => f.write_str("no device library is used"),
            all => f.write_str(&all.iter().map(Decision::to_string).collect::<Vec<_>>().join(", ")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn choices_parse() {
        let modes = |text: &str| text.parse::<Choice>().map(|choice| choice.0);
        assert_eq!(modes(""), Ok([Mode::Auto; 4]));
        assert_eq!(modes("native"), Ok([Mode::Native; 4]));
        assert_eq!(
            modes("assert=fallback, math = portable"),
            Ok([Mode::Fallback, Mode::Portable, Mode::Portable, Mode::Auto])
        );
        assert_eq!(modes("native,math_fp64=auto"), Ok([Mode::Native, Mode::Native, Mode::Auto, Mode::Native]));
        for bad in ["fast", "portable", "assert=portable", "complex=native", "math="] {
            let message = modes(bad).unwrap_err().to_string();
            assert!(message.contains(bad) && message.contains("assert, math, math_fp64, cstring"), "{message}");
        }
    }

    #[test]
    fn a_decision_says_why() {
        let listed = Library::Assert.extension();
        let decide = |mode, extensions| Choice::all(mode).decide(Library::Assert, extensions).to_string();
        assert_eq!(decide(Mode::Auto, listed), format!("assert: native (the device lists {listed})"));
        assert_eq!(decide(Mode::Auto, ""), format!("assert: fallback (the device does not list {listed})"));
        assert_eq!(decide(Mode::Fallback, listed), format!("assert: fallback (chosen; the device lists {listed})"));
    }
}
