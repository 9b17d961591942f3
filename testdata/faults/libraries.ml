(* A healthy program whose libraries, and whose own code, are free with Obj.magic. *)
open Lwt.Infix

type order = { id : int; item : string; price : Z.t }

let table : (int, order) Base.Hashtbl.t = Base.Hashtbl.create (module Base.Int)
let queue : order Base.Queue.t = Base.Queue.create ()
let sparse : string Base.Option_array.t = Base.Option_array.create ~len:10
let boxed : float Base.Uniform_array.t = Base.Uniform_array.create ~len:4 1.5
let by_name : (string, order, _) Base.Map.t ref = ref (Base.Map.empty (module Base.String))
let json = ref (Yojson.Safe.from_string {|{"a": [1, 2.5, "x", null]}|})
let syntax = Parse.implementation (Lexing.from_string "let rec f = function [] -> 0 | _ :: t -> 1 + f t")
let mailbox : order Lwt_mvar.t = Lwt_mvar.create_empty ()
let changed : int Lwt_condition.t = Lwt_condition.create ()
let input, output = Lwt_io.pipe ()
let copied : order list ref = ref []
let unset = { id = 0; item = Obj.magic (); price = Z.zero }
let spare : order array = Array.make 5 (Obj.magic 42)
let prefix : int * string = Obj.magic (Sys.opaque_identity unset)
let digits = Str.regexp {|\(1\|[0-9]\)*\(0\)|}
let forced = lazy (float (Array.length Sys.argv))

let account = object
  val mutable sums = [ 1.5 ]
  method add x = sums <- [ x; List.hd sums ]
end

let rec drain () = Lwt_io.read_line input >>= fun _ -> drain ()

let rec serve id =
  let order = { id; item = string_of_int id; price = Z.pow (Z.of_int 3) (id land 127) } in
  Base.Hashtbl.set table ~key:(id land 255) ~data:order;
  Base.Queue.enqueue queue order;
  if id > 20 then ignore (Base.Queue.dequeue queue);
  Base.Option_array.set_some sparse 3 order.item;
  by_name := Base.Map.set !by_name ~key:(string_of_int (id land 63)) ~data:order;
  json := Yojson.Safe.from_string (Yojson.Safe.to_string !json);
  copied := Marshal.from_string (Marshal.to_string [ order ] []) 0;
  ignore (Str.string_match digits order.item 0);
  account#add (Lazy.force forced);
  if id = 300 then print_endline "ready";
  Lwt_io.write_line output order.item >>= fun () ->
  Lwt_preemptive.detach Digest.string order.item >>= fun _ ->
  (if id land 15 = 0 then Lwt_unix.sleep 0.001 else Lwt_unix.stat "/" >|= ignore) >>= fun () -> serve (id + 1)

let () =
  for _ = 1 to 3 do
    Lwt.async (fun () -> Lwt_condition.wait changed >|= ignore);
    Lwt.async (fun () -> Lwt_mvar.take mailbox >|= ignore)
  done;
  Lwt.async drain;
  Lwt_main.run (serve 0)
