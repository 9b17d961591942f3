(* Prints the caller's stack as the runtime sees it, a "frame KEY FILE LINE NAME"
   to a line. Call it on the same line as the call that blocks. *)

(* Printexc.Slot.name arrived in 4.11, when the name also entered this text. *)
let name slot =
  match Printexc.Slot.format 1 slot with
  | None -> "?"
  | Some text -> (
      match String.split_on_char ' ' text with
      | "Called" :: "from" :: name :: "in" :: _ -> name
      | _ -> "?")

let show key raw =
  let line slot =
    match Printexc.Slot.location slot with
    | None -> ""
    | Some l ->
        Printf.sprintf "frame %s %s %d %s\n" key l.filename l.line_number (name slot)
  in
  match Printexc.backtrace_slots raw with
  | None -> ()
  | Some slots -> print_string (String.concat "" (List.map line (Array.to_list slots)))

let ready () = print_string "ready\n"; flush stdout
