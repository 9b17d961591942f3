(* A unit whose interface hides, reorders and abstracts things. *)

type state = Idle | Active of int
type session = { user : string; state : state }
type token = Token of char * bool
type secret = { pin : int; hint : string option }

exception Refused of session * string
exception Private of secret

module Names = Map.Make (String)

let secret = { pin = 1; hint = None }
let secret = { pin = secret.pin + 1233; hint = Some "year" }
let token = Token ('t', true)

module Inner = struct
  let depth = [ `Deep 2; `Shallow ]

  module Deeper = struct
    let bottom = Error 'x'
  end

  include struct
    let spliced = [| true |]
  end

  let level = Some (List.length depth)
end

open struct
  let opened = (false, 'o')
end

let sessions = [ { user = "ada"; state = Active 3 } ]
let by_name = Names.singleton "ada" (List.hd sessions)
let failure = Private secret

external succ : int -> int = "%succint"

let greet ?(greeting = "hello") ~name (times, loud) =
  let shout s = if loud then s ^ name else s in
  String.concat " " (List.init times (fun _ -> shout greeting))

let last = if fst opened then [] else [ () ]
