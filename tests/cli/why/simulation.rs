//! Two agents, a person and a colleague work on real source files, and the true writer of every
//! line is known. `BELAY_SEED` picks other histories, `BELAY_HISTORIES` says how many, and
//! `--nocapture` shows the figures.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::hooks::{Agent, Chat, Event};
use crate::support::Sandbox;

const HISTORIES: u64 = 6;
const FILES: usize = 3;
/// How many lines around a colleague's edit must be as they were, for git to merge it.
const MARGIN: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Operation {
    Uncommitted,
    Amend,
    Rebase,
    CherryPick,
    Stash,
    Squash,
    Rename,
    Move,
    Format,
    Undo,
    Gc,
}

const OPERATIONS: [Operation; 11] = {
    use Operation::*;
    [
        Uncommitted,
        Amend,
        Rebase,
        CherryPick,
        Stash,
        Squash,
        Rename,
        Move,
        Format,
        Undo,
        Gc,
    ]
};

#[derive(Debug, Clone, PartialEq)]
enum Truth {
    /// It was there before, or is the colleague's.
    Unseen,
    Person,
    /// The agent's name, and the prompt.
    Agent(String, String),
}

#[derive(Debug, Clone, PartialEq)]
struct Line {
    id: u64,
    text: String,
    truth: Truth,
}

#[derive(Debug, Clone, PartialEq)]
struct File {
    name: String,
    lines: Vec<Line>,
}

#[derive(Debug, Default, Clone, Copy)]
struct Score {
    lines: usize,
    /// Of those, the ones that an agent or the person wrote.
    written: usize,
    right: usize,
    wrong: usize,
}

struct World {
    random: fastrand::Rng,
    repo: Sandbox,
    agents: [Chat; 2],
    /// Real paragraphs of code, for edits to insert.
    paragraphs: Vec<Vec<String>>,
    files: Vec<File>,
    /// The files as the forge's default branch has them.
    upstream: Vec<File>,
    prompts: usize,
}

/// The paragraphs of the source files in `folder`, each with the blank line after it.
fn paragraphs_in(folder: &Path, ending: &str, random: &mut fastrand::Rng) -> Vec<Vec<String>> {
    let mut paths = Vec::from_iter(
        folder
            .read_dir()
            .unwrap()
            .map(|entry| entry.unwrap().path()),
    );
    paths.retain(|path| path.to_str().unwrap().ends_with(ending));
    paths.sort();
    random.shuffle(&mut paths);
    let text = String::from_iter(
        paths
            .iter()
            .map(|path| std::fs::read_to_string(path).unwrap() + "\n"),
    );
    let paragraphs = text
        .split("\n\n")
        .map(|it| it.trim_matches('\n'))
        .filter(|it| (1..40).contains(&it.lines().count()));
    paragraphs
        .take(900)
        .map(|it| it.lines().chain([""]).map(str::to_owned).collect())
        .collect()
}

fn write(place: &Sandbox, file: &File) {
    place.write(&file.name, text_of(file));
}

fn text_of(file: &File) -> String {
    file.lines
        .iter()
        .map(|line| format!("{}\n", line.text))
        .collect()
}

impl World {
    fn new(seed: u64, (folder, ending): &(PathBuf, &str)) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let repo = Sandbox::repo().hooked();
        let mut world = Self {
            paragraphs: paragraphs_in(folder, ending, &mut random),
            agents: [Agent::ClaudeCode, Agent::Codex].map(|agent| repo.chat(agent)),
            random,
            repo,
            files: Vec::new(),
            upstream: Vec::new(),
            prompts: 0,
        };
        for number in 0..FILES {
            let lines = Vec::from_iter((0..25).flat_map(|_| world.paragraph(&Truth::Unseen)));
            world.files.push(File {
                name: format!("file{number}{ending}"),
                lines,
            });
            write(&world.repo, &world.files[number]);
        }
        world.upstream = world.files.clone();
        world.repo.sh("printf '[limits]\nkeep_days = 0\n' > belay.toml; git add .; git commit -qm source
            git clone -q --bare . ../forge; git remote add origin ../forge; git fetch -q; git switch -qc work
            git clone -q -c user.email=colleague@example.com ../forge ../colleague");
        world
            .agents
            .iter()
            .for_each(|agent| _ = agent.send(Event::Start));
        world
    }

    fn line(&mut self, text: String, truth: &Truth) -> Line {
        Line {
            id: self.random.u64(..),
            text,
            truth: truth.clone(),
        }
    }

    fn paragraph(&mut self, truth: &Truth) -> Vec<Line> {
        let texts = self.paragraphs.pop().unwrap();
        texts
            .into_iter()
            .map(|text| self.line(text, truth))
            .collect()
    }

    /// One of the paragraphs of `lines`.
    fn pick_paragraph(&mut self, lines: &[Line]) -> Range<usize> {
        let ends = Vec::from_iter((1..=lines.len()).filter(|end| lines[end - 1].text.is_empty()));
        let place = self.random.usize(1..ends.len());
        ends[place - 1]..ends[place]
    }

    /// Some lines of `lines`, and what an edit puts in their place.
    fn pick_edit(&mut self, lines: &[Line], truth: &Truth) -> (Range<usize>, Vec<Line>) {
        let paragraph = self.pick_paragraph(lines);
        let at = self.random.usize(paragraph.clone());
        let word = lines[at]
            .text
            .split(|c: char| !c.is_ascii_alphabetic())
            .max_by_key(|word| word.len());
        match (self.random.u8(..10), word.filter(|word| !word.is_empty())) {
            (0, _) => (paragraph, Vec::new()),
            (1..=3, Some(word)) => {
                let text =
                    lines[at]
                        .text
                        .replacen(word, &format!("{word}{}", self.random.u16(..)), 1);
                (at..at + 1, vec![self.line(text, truth)])
            }
            // A line that the project has already, as code often repeats one.
            (4, Some(_)) => {
                let other = self.pick_paragraph(lines).end - 1;
                (other..other, vec![self.line(lines[at].text.clone(), truth)])
            }
            _ => (paragraph.start..paragraph.start, self.paragraph(truth)),
        }
    }

    /// Makes a few edits to one file of the model, and returns which.
    fn edit(&mut self, truth: &Truth) -> usize {
        let number = self.random.usize(..FILES);
        for _ in 0..self.random.usize(1..=3) {
            let (range, lines) = self.pick_edit(&self.files[number].lines.clone(), truth);
            self.files[number].lines.splice(range, lines);
        }
        number
    }

    fn prompt(&mut self) -> (usize, Truth) {
        let number = self.random.usize(..2);
        self.prompts += 1;
        let prompt = format!("Prompt {}", self.prompts);
        self.agents[number].prompt(&prompt);
        (
            number,
            Truth::Agent(self.agents[number].agent.name().to_owned(), prompt),
        )
    }

    /// Has an agent write a file as the model has it, with its editor or through the shell.
    fn save_as(&mut self, agent: usize, file: usize) {
        let file = &self.files[file];
        if self.random.u8(..4) > 0 {
            self.agents[agent].edit(&file.name, &text_of(file));
        } else {
            self.repo.write("../generated", text_of(file));
            self.agents[agent].shell(&format!("cat ../generated > {}", file.name));
        }
    }

    fn turn(&mut self) {
        let (agent, truth) = self.prompt();
        for _ in 0..2 {
            let file = self.edit(&truth);
            self.save_as(agent, file);
        }
        self.agents[agent].stop();
    }

    fn by_hand(&mut self) {
        let file = self.edit(&Truth::Person);
        write(&self.repo, &self.files[file]);
    }

    /// Runs `script` as the person, or as an agent. If git meets a conflict, the files will tell.
    fn run(&mut self, script: &str) {
        if self.random.bool() {
            self.agents[0].execute(script);
        } else {
            let (agent, _) = self.prompt();
            self.agents[agent].shell(script);
            self.agents[agent].stop();
        }
    }

    /// Saves the files of the model that `numbers` names, as the person or as an agent.
    fn save(&mut self, numbers: &[usize]) {
        if self.random.bool() {
            numbers
                .iter()
                .for_each(|number| write(&self.repo, &self.files[*number]));
        } else {
            let (agent, _) = self.prompt();
            numbers
                .iter()
                .for_each(|number| self.save_as(agent, *number));
            self.agents[agent].stop();
        }
    }

    /// Makes the branch one commit.
    fn commit(&mut self) {
        self.run("git reset -q --soft origin/main; git add .; git commit -q --allow-empty -m work");
    }

    /// The colleague pushes edits that merge with the files, and with those of `committed`.
    fn colleague_edits(&mut self, committed: &[File]) {
        let place = self.repo.at("../colleague");
        for _ in 0..12 {
            let number = self.random.usize(..FILES);
            let theirs = self.upstream[number].clone();
            let (range, lines) = self.pick_edit(&theirs.lines, &Truth::Unseen);
            let start = range.start.saturating_sub(MARGIN);
            let around = &theirs.lines[start..theirs.lines.len().min(range.end + MARGIN)];
            let find = |file: &File| {
                file.lines
                    .windows(around.len())
                    .position(|window| window == around)
            };
            if let (Some(here), Some(_)) = (find(&self.files[number]), find(&committed[number])) {
                let here = here + range.start - start;
                self.files[number]
                    .lines
                    .splice(here..here + range.len(), lines.clone());
                self.upstream[number].lines.splice(range, lines);
                write(&place, &self.upstream[number]);
            }
        }
        self.agents[0]
            .execute("cd ../colleague; git commit -qa --allow-empty -m theirs; git push -q");
    }

    fn apply(&mut self, operation: Operation) {
        match operation {
            Operation::Uncommitted => self.by_hand(),
            Operation::Amend => {
                self.commit();
                self.turn();
                self.run("git commit -qa --amend --allow-empty -m amended");
            }
            Operation::Rebase => {
                self.commit();
                self.colleague_edits(&self.files.clone());
                self.run("git pull -q --rebase origin main");
            }
            Operation::CherryPick => {
                self.commit();
                self.colleague_edits(&self.files.clone());
                self.run("old=$(git rev-parse HEAD); git fetch -q; git switch -qc picked origin/main; git cherry-pick $old");
            }
            Operation::Stash => {
                self.commit();
                let committed = self.files.clone();
                self.by_hand();
                self.turn();
                self.colleague_edits(&committed);
                self.run("git stash -q; git pull -q --rebase origin main");
                self.run("git stash pop -q");
            }
            Operation::Squash => {
                self.commit();
                self.colleague_edits(&self.files.clone());
                self.agents[0].execute("git push -q origin HEAD:pull-request; cd ../colleague; git fetch -q
                    git merge -q --squash origin/pull-request; git commit -qm squashed; git push -q");
                self.upstream = self.files.clone();
                self.colleague_edits(&self.files.clone());
                self.run("git switch -q main; git pull -q origin main; git branch -qD @{-1}; git switch -qc next");
            }
            Operation::Rename => {
                let number = self.random.usize(..FILES);
                let old = self.files[number].name.clone();
                self.files[number].name = format!("renamed-{old}");
                self.run(&format!("git mv {old} renamed-{old}"));
            }
            Operation::Move => {
                for _ in 0..4 {
                    let [from, to] = [(); 2].map(|()| self.random.usize(..FILES));
                    let block = self.pick_paragraph(&self.files[from].lines.clone());
                    let lines = Vec::from_iter(self.files[from].lines.drain(block));
                    let at = self.pick_paragraph(&self.files[to].lines.clone()).start;
                    self.files[to].lines.splice(at..at, lines);
                    let mut order = [from, to];
                    self.random.shuffle(&mut order);
                    self.save(&order);
                }
            }
            Operation::Format => {
                let number = self.random.usize(..FILES);
                let reformat = |line: Line| {
                    let text = line
                        .text
                        .replace('\t', "  ")
                        .replace("    ", "\t")
                        .replace(", ", ",");
                    let parts = match text.split_once('(').filter(|(_, rest)| rest.len() > 30) {
                        Some((start, rest)) => vec![format!("{start}("), format!("\t\t{rest}")],
                        None => vec![text],
                    };
                    parts.into_iter().map(move |text| Line {
                        text,
                        ..line.clone()
                    })
                };
                self.files[number].lines = self.files[number]
                    .lines
                    .drain(..)
                    .flat_map(reformat)
                    .collect();
                self.save(&[number]);
            }
            Operation::Undo => {
                let files = self.files.clone();
                self.turn();
                self.files = files;
                self.repo.belay("undo --yes");
            }
            Operation::Gc => _ = self.repo.belay("gc"),
        }
    }

    /// Adds how `why` does on every line to `score`.
    fn judge(&self, what: &str, score: &mut Score) {
        for file in &self.files {
            let why = self.repo.json(&format!("why {}", file.name));
            let turns = why["turns"].as_array().unwrap();
            let text = |value: &Value| value.as_str().unwrap().to_owned();
            for (line, said) in file.lines.iter().zip(why["lines"].as_array().unwrap()) {
                let turn = turns
                    .iter()
                    .find(|turn| turn["run"] == said["run"] && turn["turn"] == said["turn"]);
                let named = match said["by"].as_str().unwrap() {
                    "agent" => Truth::Agent(text(&said["agent"]), text(&turn.unwrap()["prompt"])),
                    "person" => Truth::Person,
                    _ => Truth::Unseen,
                };
                score.lines += 1;
                score.written += usize::from(line.truth != Truth::Unseen);
                score.right += usize::from(named == line.truth);
                score.wrong += usize::from(named != line.truth && named != Truth::Unseen);
                if named != line.truth {
                    println!(
                        "{what}: {}:{} is {:?}, not {named:?}: {}",
                        file.name, said["line"], line.truth, line.text
                    );
                }
            }
        }
    }
}

#[test]
#[ignore = "needs the source of Go's and Python's libraries"]
fn nearly_every_line_is_right_and_hardly_any_names_a_wrong_writer() {
    let variable = |name| std::env::var(name).unwrap();
    let python = Sandbox::plain().sh(&format!(
        "{} -c 'import email; print(email.__path__[0])'",
        variable("BELAY_TEST_PYTHON")
    ));
    let go = PathBuf::from(variable("BELAY_TEST_RUNNERS")).join("conda/go/src/net/http");
    let sources = [(go, ".go"), (PathBuf::from(python), ".py")];
    let number =
        |name, usual| std::env::var(name).map_or(usual, |text| text.parse::<u64>().unwrap());
    let first = number("BELAY_SEED", 0);

    let mut scores = BTreeMap::<_, Score>::new();
    for seed in first..first + number("BELAY_HISTORIES", HISTORIES) {
        let mut world = World::new(seed, &sources[seed as usize % sources.len()]);
        let mut operations = OPERATIONS;
        world.random.shuffle(&mut operations);
        for operation in operations {
            world.turn();
            world.by_hand();
            world.turn();
            world.apply(operation);
            if world.files.iter().any(|file| {
                !world.repo.exists(&file.name) || world.repo.read(&file.name) != text_of(file)
            }) {
                println!("seed {seed}, {operation:?}: git met a conflict, so this history ends");
                break;
            }
            world.judge(
                &format!("seed {seed}, {operation:?}"),
                scores.entry(operation).or_default(),
            );
        }
    }

    let percent = |part: usize, whole: usize| 100.0 * part as f64 / whole as f64;
    for (operation, score) in &scores {
        let Score {
            lines,
            written,
            right,
            wrong,
        } = *score;
        println!(
            "{operation:?}: {lines} lines, {written} written here, {:.2}% right, {:.3}% wrong",
            percent(right, lines),
            percent(wrong, lines)
        );
    }
    assert_eq!(scores.len(), OPERATIONS.len());
    let sum = |part: fn(&Score) -> usize| scores.values().map(part).sum::<usize>();
    assert!(percent(sum(|score| score.right), sum(|score| score.lines)) >= 99.0);
    assert!(percent(sum(|score| score.wrong), sum(|score| score.lines)) < 0.1);
}
