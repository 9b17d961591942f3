let _ = Thread.create (fun () -> while true do Ballast.churn (); Thread.yield () done) ()
