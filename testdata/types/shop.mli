type state = Idle | Active of int
type session = { user : string; state : state }
type token

exception Refused of session * string

module Names : Map.S with type key = string

module Inner : sig
  val level : int option
end

val sessions : session list
val token : token
val by_name : session Names.t
val succ : int -> int
val greet : ?greeting:string -> name:string -> int * bool -> string
