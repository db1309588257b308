//! `belay hook`, fed as each agent feeds it.
