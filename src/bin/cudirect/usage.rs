//! Options that do not go together.

use cudirect::{Error, Result};

/// Fails with the message of the first condition that holds.
pub fn refuse(cases: &[(bool, &str)]) -> Result<()> {
    match cases.iter().find(|(holds, _)| *holds) {
        Some(&(_, why)) => Err(Error::InvalidArgument(why.into())),
        None => Ok(()),
    }
}
