use std::path::Path;

use anyhow::{Result, bail};

use super::{Project, Toolchain};

pub struct C;

impl Toolchain for C {
    fn guide(&self) -> &'static str {
        ""
    }

    fn support(&self, project: &Project) -> Result<()> {
        project.vendor_interface()
    }

    fn compile(&self, _: &Project, _: &Path) -> Result<Vec<u8>> {
        bail!("this language is not supported yet")
    }
}
