//! The six conditions that a wait can put on a word.

/// How a word, on the left, must relate to the value of a wait. It is signed if their type is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compare {
    /// `==`
    Equal,
    /// `!=`
    NotEqual,
    /// `<`
    Less,
    /// `<=`
    AtMost,
    /// `>`
    Greater,
    /// `>=`
    AtLeast,
}

impl Compare {
    /// The word, if it meets the condition.
    #[inline]
    pub(crate) fn filter<T: Ord>(self, word: T, value: T) -> Option<T> {
        let holds = match self {
            Self::Equal => word == value,
            Self::NotEqual => word != value,
            Self::Less => word < value,
            Self::AtMost => word <= value,
            Self::Greater => word > value,
            Self::AtLeast => word >= value,
        };
        holds.then_some(word)
    }

    /// What holds exactly when this does not.
    #[inline]
    pub(super) fn opposite(self) -> Self {
        match self {
            Self::Equal => Self::NotEqual,
            Self::NotEqual => Self::Equal,
            Self::Less => Self::AtLeast,
            Self::AtMost => Self::Greater,
            Self::Greater => Self::AtMost,
            Self::AtLeast => Self::Less,
        }
    }
}
