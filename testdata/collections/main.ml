(* Collections of several libraries. For each, it prints "NAME JSON" for every
   element, as the library itself lists them and as ppx_deriving_yojson writes them. *)

type role =
  | Guest
  | Member of int
  | Owner of string * float
  | Robot of { maker : string; serial : int64 }
[@@deriving to_yojson]

type session = {
  user : string;
  created : float;
  role : role;
  ok : bool;
  initial : char;
  parent : session option;
  hits : int ref;
  scores : float array;
  tags : [ `New | `Seen of int | `At of int * int ] list;
  pair : int32 * unit;
  raw : bytes;
}
[@@deriving to_yojson]

let rec session i =
  {
    user = Printf.sprintf "caf\xc3\xa9 \"%d\"\n\027" i;
    created = float i /. 4.;
    role =
      (match i mod 4 with
      | 0 -> Guest
      | 1 -> Member (-i)
      | 2 -> Owner ("o", 1e100)
      | _ -> Robot { maker = ""; serial = Int64.max_int });
    ok = i mod 2 = 0;
    initial = Char.chr (97 + (i mod 26));
    parent = (if i mod 7 = 3 then Some (session (i - 1)) else None);
    hits = ref i;
    scores = Array.init (i mod 3) float;
    tags = List.filteri (fun j _ -> j < i mod 4) [ `New; `Seen i; `At (i, max_int) ];
    pair = (Int32.of_int i, ());
    raw = Bytes.make (i mod 2) 'b';
  }

let sessions = List.init 400 session
let numbered = List.mapi (fun i s -> (i, s)) sessions
let words = List.init 100 (fun i -> "w" ^ string_of_int (i * 37 mod 100))

module Ints = Map.Make (Int)
module Words = Set.Make (String)

module Interned = Weak.Make (struct
  type t = string

  let equal = String.equal
  let hash = Hashtbl.hash
end)

let array = Array.of_list sessions
let map = Ints.of_seq (List.to_seq numbered)
let set = Words.of_list words
let table = Hashtbl.of_seq (List.to_seq (List.map (fun (i, s) -> ((i, s.initial), s)) numbered))
let queue = Queue.of_seq (List.to_seq words)
let stack = Stack.of_seq (List.to_seq words)
let interned = Interned.create 7
let base_table = Base.Hashtbl.of_alist_exn ~growth_allowed:false ~size:4 (module Base.Int) numbered
let base_hash_set = Base.Hash_set.of_list (module Base.String) words
let base_map = Base.Map.of_alist_exn (module Base.Int) numbered
let base_set = Base.Set.of_list (module Base.String) words
let base_queue = Base.Queue.of_list words
let base_stack = Base.Stack.of_list words

type queued = { position : int; word : string }

let base_records = Base.Queue.of_list (List.init 3 (fun position -> { position; word = string_of_int position }))
let base_empty : session Base.Map.M(Base.Int).t = Base.Map.empty (module Base.Int)
let dyn_array = BatDynArray.of_list sessions
let dyn_floats = BatDynArray.of_list [ 0.5; 1.5 ]
let vector : (float, unit) CCVector.t = CCVector.of_prefix 2 [| 0.5; 1.5; 9. |]
let stream, push = Lwt_stream.create ()
let mvar = Lwt_mvar.create "full"
let cstruct = Cstruct.sub (Cstruct.of_string "a slice of text") 2 5
let bigstring = Bigstringaf.of_string ~off:0 ~len:4 "text"
let lock = Lwt_mutex.create ()
let condition : unit Lwt_condition.t = Lwt_condition.create ()
let pool = Lwt_pool.create 1 Lwt.return
let never, resolver = Lwt.wait ()

let () =
  List.iter (Interned.add interned) words;
  BatDynArray.add dyn_array (List.hd sessions);
  (* The elements wrap around the end of the buffer. *)
  for _ = 1 to 90 do
    Base.Queue.enqueue base_queue (Base.Queue.dequeue_exn base_queue)
  done;
  List.iter (fun w -> push (Some w)) words;
  push None;
  ignore (Lwt_stream.next stream);
  for _ = 1 to 3 do
    Lwt.async (fun () -> Lwt_mutex.with_lock lock (fun () -> never));
    Lwt.async (fun () -> Lwt_pool.use pool (fun () -> never));
    Lwt.async (fun () -> Lwt_condition.wait condition)
  done;
  let say name json = List.iter (fun x -> Printf.printf "%s %s\n" name (Yojson.Safe.to_string (json x))) in
  let binding key (k, s) = `Assoc [ ("key", key k); ("value", session_to_yojson s) ] in
  let by_int = binding [%to_yojson: int] and word = [%to_yojson: string] and float = [%to_yojson: float] in
  say "sessions" session_to_yojson sessions;
  say "array" session_to_yojson sessions;
  say "map" by_int (Ints.bindings map);
  say "set" word (Words.elements set);
  say "table" (binding [%to_yojson: int * char]) (List.of_seq (Hashtbl.to_seq table));
  say "queue" word (List.of_seq (Queue.to_seq queue));
  say "stack" word (List.of_seq (Stack.to_seq stack));
  say "interned" word (Interned.fold List.cons interned []);
  say "base_table" by_int (Base.Hashtbl.to_alist base_table);
  say "base_hash_set" word (Base.Hash_set.to_list base_hash_set);
  say "base_map" by_int (Base.Map.to_alist base_map);
  say "base_set" word (Base.Set.to_list base_set);
  say "base_queue" word (Base.Queue.to_list base_queue);
  say "base_stack" word (Base.Stack.to_list base_stack);
  say "dyn_array" session_to_yojson (BatDynArray.to_list dyn_array);
  say "dyn_floats" float (BatDynArray.to_list dyn_floats);
  say "vector" float [ 0.5; 1.5 ];
  say "stream" word (Lwt_stream.get_available (Lwt_stream.clone stream));
  say "mvar" word [ "full" ];
  say "cstruct" word [ Cstruct.to_string cstruct ];
  say "bigstring" word [ Bigstringaf.to_string bigstring ];
  print_endline "ready";
  ignore (read_line ())
