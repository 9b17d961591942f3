external run : string -> unit = "churn_run"

let () = run Sys.argv.(1)
