//! TEMPORARY: each call goes to the real module once that defines the name, and until then to a fallback.
#![allow(unused_imports, dead_code)]

macro_rules! bridge {
    ($module:ident { $($name:ident($($argument:ident: $type:ty),*) $(-> $output:ty)? $body:block)* }) => {
        pub(crate) mod $module {
            use crate::{Result, protocol::Surface, run::{Run, Survey}, session::{Inbox, Session}, transport::Wire};
            $(pub(crate) async fn $name($($argument: $type),*) $(-> $output)? {
                #[allow(unused_variables)]
                async fn $name($($argument: $type),*) $(-> $output)? $body
                { use crate::$module::*; $name($($argument),*).await }
            })*
        }
    };
}
bridge!(probes { on_session(run: &Run, session: &Session, surface: &Surface) {} on_own_launches(run: &Run, survey: &Survey) {} });
bridge!(fuzz { boundary_pass(run: &Run, survey: &Survey) {} });
bridge!(http {
    connect(run: &Run, inbox: Inbox, fresh: bool) -> Result<Box<dyn Wire>, String> { Err("no HTTP yet".into()) }
    probe(run: &Run, survey: &Survey) {}
    stop(run: &Run) {}
});
