//! The last good reading of `policies.yaml` and of `queues.yaml`.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use apportion_config::limits::MAX_YAML_BYTES;
use apportion_config::text::TextFile;
use apportion_config::{InputError, PolicyConfig, PolicyDirectory, QueueConfig, flavors};
use apportion_core::{Flavors, QueueSpec};

use super::watch::Watch;
use crate::report::{EventKind, FileReport};
use crate::state::LastGood;
use crate::{Options, Status, lock};

/// A file that is missing for less than this is taken to be in the middle of a save.
const GONE_AFTER: Duration = Duration::from_secs(3);

pub(super) struct Documents {
    directory: PathBuf,
    policies: Document<PolicyConfig>,
    queues: Document<QueueConfig>,
    no_policies: PolicyConfig,
    /// In force unless `policies.yaml` sets others.
    default_flavors: Flavors,
    /// In force while there is no `queues.yaml`.
    default_queues: Vec<QueueSpec>,
    /// A new `policies.yaml` is in force only once all that it names has loaded.
    are_policies_unconfirmed: bool,
}

struct Document<T> {
    name: &'static str,
    parse: fn(&Path, &str) -> Result<T, InputError>,
    /// A text that sets nothing.
    defaults: &'static str,
    /// Both are `None` where there has never been such a file.
    text: Option<String>,
    value: Option<T>,
    error: Option<InputError>,
    missing_since: Option<Instant>,
}

/// What a document was before it was read again.
struct Earlier {
    text: Option<String>,
    error: Option<InputError>,
}

impl Documents {
    pub fn paths(directory: &Path) -> impl Iterator<Item = PathBuf> {
        let names = [PolicyDirectory::POLICIES_FILE, PolicyDirectory::QUEUES_FILE];
        names.into_iter().flat_map(|name| PolicyDirectory::spellings(directory, name))
    }

    /// A bad file is an error only if nothing was saved. What was saved may be that there is no file.
    pub fn open(
        options: &Options,
        saved: Option<&LastGood>,
        status: &Status,
    ) -> Result<Self, InputError> {
        let directory = &options.directory;
        directory.read_dir().map_err(|error| PolicyDirectory::unreadable(directory, &error))?;
        let mut documents = Self {
            directory: directory.to_owned(),
            policies: Document::new(PolicyDirectory::POLICIES_FILE, PolicyConfig::parse, "{}"),
            queues: Document::new(
                PolicyDirectory::QUEUES_FILE,
                QueueConfig::parse,
                "partitions: [{queues: []}]",
            ),
            no_policies: PolicyConfig::default(),
            default_flavors: options.settings.flavors.clone(),
            default_queues: options.queues.clone(),
            are_policies_unconfirmed: false,
        };
        documents.policies.open(directory, saved.map(|it| &it.policies_yaml), status)?;
        documents.queues.open(directory, saved.map(|it| &it.queues_yaml), status)?;
        match saved {
            Some(LastGood { policies_yaml, queues_yaml, .. }) => {
                let [policies, queues] = [policies_yaml, queues_yaml]
                    .map(|text| Earlier { text: text.clone(), error: None });
                documents.reconcile(&policies, &queues, status);
            }
            None => {
                let blamed = if documents.queues().is_some() {
                    documents.queues.name
                } else {
                    documents.policies.name
                };
                documents.check_flavors(documents.queues(), blamed)?;
            }
        }
        documents.publish(status);
        Ok(documents)
    }

    /// Returns whether the queues changed, or the flavors, by which a cluster judges its own quotas.
    pub fn reload(&mut self, watch: &Watch, status: &Status) -> bool {
        let (policies, queues) = (self.policies.as_earlier(), self.queues.as_earlier());
        let flavors = self.flavors().clone();
        self.policies.reload(&self.directory, watch, status);
        self.queues.reload(&self.directory, watch, status);
        self.reconcile(&policies, &queues, status);
        self.are_policies_unconfirmed |= self.policies.text != policies.text;
        let queues_changed = self.queues.text != queues.text;
        if queues_changed {
            self.queues.announce(&self.directory, status);
        }
        self.publish(status);
        queues_changed || *self.flavors() != flavors
    }

    /// For when every policy that is wanted has loaded.
    pub fn confirm_policies(&mut self, status: &Status) {
        if self.policies.error.is_none() && std::mem::take(&mut self.are_policies_unconfirmed) {
            self.policies.announce(&self.directory, status);
        }
    }

    /// Whether a file has now been missing for long enough to count as gone.
    pub fn awaits_a_file(&self) -> bool {
        let mut missing = self.policies.missing_since.into_iter().chain(self.queues.missing_since);
        missing.any(|since| since.elapsed() >= GONE_AFTER)
    }

    pub fn policies(&self) -> &PolicyConfig {
        self.policies.value.as_ref().unwrap_or(&self.no_policies)
    }

    pub fn queues(&self) -> Option<&QueueConfig> {
        self.queues.value.as_ref()
    }

    pub fn texts(&self) -> (&Option<String>, &Option<String>) {
        (&self.policies.text, &self.queues.text)
    }

    /// A cap on a flavor caps nothing unless `flavors` has its label. So a file that would part the
    /// two is held back, until the other one follows.
    fn reconcile(&mut self, policies: &Earlier, queues: &Earlier, status: &Status) {
        if self.check_flavors(self.queues(), self.queues.name).is_ok() {
            return;
        }
        let earlier_queues = self.queues.value_of(&self.directory, queues);
        if let Err(error) = self.check_flavors(earlier_queues.as_ref(), self.policies.name) {
            self.policies.go_back(&self.directory, policies, error, status);
        }
        if let Err(error) = self.check_flavors(self.queues(), self.queues.name) {
            self.queues.go_back(&self.directory, queues, error, status);
        }
    }

    fn flavors(&self) -> &Flavors {
        self.policies().settings.flavors.as_ref().unwrap_or(&self.default_flavors)
    }

    fn check_flavors(&self, queues: Option<&QueueConfig>, blamed: &str) -> Result<(), InputError> {
        let checked = match queues {
            Some(queues) => flavors::check_config(queues, self.flavors()),
            None => self
                .default_queues
                .iter()
                .try_for_each(|it| flavors::check_tree(it, self.flavors())),
        };
        checked.map_err(|cause| InputError::in_file(&self.directory.join(blamed), cause))
    }

    fn publish(&self, status: &Status) {
        let of_queues = self.queues().map_or(&[][..], |queues| &queues.warnings);
        for (name, error, warnings) in [
            (self.policies.name, &self.policies.error, &[][..]),
            (self.queues.name, &self.queues.error, of_queues),
        ] {
            let report = FileReport {
                error: error.as_ref().map(InputError::to_string),
                warnings: warnings.iter().map(ToString::to_string).collect(),
            };
            let old = lock(&status.files).insert(name, report.clone()).unwrap_or_default();
            for warning in
                report.warnings.into_iter().filter(|warning| !old.warnings.contains(warning))
            {
                status.announce(EventKind::Warning, name, warning);
            }
        }
    }
}

impl<T> Document<T> {
    fn new(
        name: &'static str,
        parse: fn(&Path, &str) -> Result<T, InputError>,
        defaults: &'static str,
    ) -> Self {
        Self { name, parse, defaults, text: None, value: None, error: None, missing_since: None }
    }

    fn open(
        &mut self,
        directory: &Path,
        saved: Option<&Option<String>>,
        status: &Status,
    ) -> Result<(), InputError> {
        self.text = saved.cloned().flatten();
        let Err(error) = self.take(directory, read(directory, self.name)) else { return Ok(()) };
        let Some(saved) = saved else { return Err(error) };
        let path = directory.join(self.name);
        self.value = saved.as_ref().map(|text| (self.parse)(&path, text)).transpose()?;
        self.refuse(error, status);
        Ok(())
    }

    fn as_earlier(&self) -> Earlier {
        Earlier { text: self.text.clone(), error: self.error.clone() }
    }

    fn value_of(&self, directory: &Path, earlier: &Earlier) -> Option<T> {
        (self.parse)(&directory.join(self.name), earlier.text.as_ref()?).ok()
    }

    fn go_back(&mut self, directory: &Path, to: &Earlier, error: InputError, status: &Status) {
        self.value = self.value_of(directory, to);
        (self.text, self.error) = (to.text.clone(), to.error.clone());
        self.refuse(error, status);
    }

    fn reload(&mut self, directory: &Path, watch: &Watch, status: &Status) {
        if PolicyDirectory::spellings(directory, self.name).any(|it| watch.is_unfinished(&it)) {
            self.missing_since = None;
            return;
        }
        let found = read(directory, self.name);
        if found == Ok(None)
            && self.text.is_some()
            && self.error != Some(self.lost(directory, "is gone"))
            && self.missing_since.get_or_insert_with(Instant::now).elapsed() < GONE_AFTER
        {
            return;
        }
        self.missing_since = None;
        let text = found.as_ref().map(|found| found.as_ref().map(|(_, text)| text));
        if text == Ok(self.text.as_ref()) {
            self.error = None;
            return;
        }
        self.take(directory, found).unwrap_or_else(|error| self.refuse(error, status));
    }

    /// A file that is deleted, or emptied as by a save on a full disk, must not bring the defaults.
    fn take(&mut self, directory: &Path, found: Found) -> Result<(), InputError> {
        let found = match found? {
            None if self.text.is_some() => return Err(self.lost(directory, "is gone")),
            Some((_, text)) if text.trim().is_empty() && self.text.is_some() => {
                return Err(self.lost(directory, "is empty"));
            }
            found => found,
        };
        self.value = found.as_ref().map(|(path, text)| (self.parse)(path, text)).transpose()?;
        self.text = found.map(|(_, text)| text).filter(|text| !text.trim().is_empty());
        self.error = None;
        Ok(())
    }

    fn lost(&self, directory: &Path, how: &str) -> InputError {
        let cause = format!("{how}; to go back to the defaults, write `{}` in it", self.defaults);
        InputError::in_file(&directory.join(self.name), cause)
    }

    fn announce(&self, directory: &Path, status: &Status) {
        status.metrics.count_reload(self.name, true);
        let message = format!("{} is in force", directory.join(self.name).display());
        status.announce(EventKind::Loaded, self.name, message);
    }

    fn refuse(&mut self, error: InputError, status: &Status) {
        if self.error.as_ref() != Some(&error) {
            status.metrics.count_reload(self.name, false);
            status.announce(
                EventKind::Refused,
                self.name,
                format!("{error} (the last good one stays in force)"),
            );
        }
        self.error = Some(error);
    }
}

/// A file's path and text, if it is there.
type Found = Result<Option<(PathBuf, String)>, InputError>;

fn read(directory: &Path, name: &str) -> Found {
    let Some(path) = PolicyDirectory::find(directory, name)? else { return Ok(None) };
    let text = TextFile::open(&path)?.read_all(MAX_YAML_BYTES)?;
    Ok(Some((path, text)))
}
