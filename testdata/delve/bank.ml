type account = { mutable owner : string; mutable balance : int }

external rename : account -> string -> unit = "bank_rename"
external pair : string -> char -> string * char = "bank_pair"

exception Overdrawn of int

let[@inline never] opened (account : account) = ignore (Sys.opaque_identity account)
let[@inline never] fresh text = Bytes.to_string (Bytes.of_string text)
let[@inline never] log amount = Printf.printf "%d\n%!" amount
let fee rate amount =
  log (amount - rate) ; rate

let[@inline never] pay account amount =
  let amount = amount + fee amount 100 in
  account.balance <- account.balance - amount;
  if account.balance < 0 then raise (Overdrawn account.balance)

let[@inline never] careful account amount =
  try pay account amount with Not_found -> ()

let[@inline never] tidy account amount =
  Fun.protect ~finally:ignore (fun () -> pay account amount; log 0)

module Ledger (Unit : sig val cents : int end) = struct
  let[@inline never] enter amount = log (amount * Unit.cents)
end

module Euros = Ledger (struct let cents = 100 end)

class counter start = object
  val mutable visits = start
  val mutable last = ""
  method visit name =
    visits <- visits + 1;
    last <- name
  method latest = String.length last
end

let ( let* ) = Option.bind
let[@inline never] half n = if n mod 2 = 0 then Some (n / 2) else None
let[@inline never] quarter n =
  let* once = half n in
  let* twice = half once in
  Some (once + twice + n)

let () =
  let account = { owner = fresh "ada"; balance = 50 } in
  opened account;
  pay account 1;
  Gc.minor ();
  account.owner <- fresh "bob";
  Gc.compact ();
  rename account "eve";
  pay account 2;
  Euros.enter 3;
  (new counter 7)#visit (fst (pair (fresh "kim") 'k'));
  ignore (quarter (Sys.opaque_identity 8));
  ignore (quarter (Sys.opaque_identity 6));
  (try ignore (Filename.chop_extension "none") with Invalid_argument _ -> ());
  ignore (int_of_string_opt "none");
  if Array.length Sys.argv > 1 then tidy account 99 else careful account 99;
  log account.balance
