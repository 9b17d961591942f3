let _ = Domain.spawn (fun () -> while true do Ballast.churn () done)
