(* Custom blocks whose payloads are C structs. *)

type conn
type vertex

external open_conn : string * int -> conn = "conn_open"
external address : unit -> nativeint = "conn_address"
external vertex : unit -> vertex = "conn_vertex"

let server = open_conn ("goodbye", 3)
let origin = vertex ()
let both = (server, [ origin ])
let points = Bigarray.(Array1.of_array float32 c_layout [| 1.5; -2.; 3.; 4. |])

let () =
  Printf.printf "conn 0x%nx\nready\n%!" (address ());
  ignore (read_line ())
