type t

exception Down of User.t

module Inner : sig
  val x : User.t option
end

val server : t
