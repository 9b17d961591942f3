(* Just enough of a scheduler to park fibers. *)

type _ Effect.t += Await_payment : unit Effect.t

let waiting : (unit, unit) Effect.Deep.continuation Queue.t = Queue.create ()
let[@inline never] await_payment () = Effect.perform Await_payment
let spawn work = match work () with () -> () | effect Await_payment, k -> Queue.add k waiting
