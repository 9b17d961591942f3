type role = Guest | Member of int

type t = {
  user : string;
  role : role;
  mutable cart : (string * int) list;
  token : bytes;
}

type table = (string, t) Base.Hashtbl.t

let table () : table = Base.Hashtbl.create (module Base.String)

let find_or_open (table : table) user =
  Base.Hashtbl.find_or_add table user ~default:(fun () ->
      let n = Base.Hashtbl.length table in
      let role = if n mod 3 = 0 then Guest else Member n in
      { user; role; cart = []; token = Bytes.make 200 't' })

let to_json s : Yojson.Safe.t =
  `Assoc [ ("user", `String s.user); ("items", `Int (List.length s.cart)) ]
