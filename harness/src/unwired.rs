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
pub(crate) mod contract {
    use crate::{
        Result,
        run::{Run, Survey},
    };
    pub(crate) async fn check(run: &Run, survey: &Survey) -> Result<()> {
        fn check(_: &Run, _: &Survey) -> Result<()> {
            Ok(())
        }
        {
            use crate::contract::*;
            check(run, survey)
        }
    }
}
pub(crate) mod scenario {
    pub(crate) use self::real::*;
    mod real {
        use crate::{
            Result,
            run::{Run, Survey},
            settings::Settings,
        };
        pub(crate) fn load(settings: &Settings) -> Result<Settings> {
            Ok(settings.clone())
        }
        pub(crate) async fn run(the_run: &Run, survey: &Survey, settings: &Settings) -> Result<()> {
            fn load(_: &Settings) -> Result<()> {
                Ok(())
            }
            async fn run(_: &Run, _: &Survey, _: &()) -> Result<()> {
                Ok(())
            }
            {
                use crate::scenario::*;
                run(the_run, survey, &load(settings)?).await
            }
        }
    }
}
