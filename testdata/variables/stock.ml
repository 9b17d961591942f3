(* A warehouse: records, tables, optional arguments, results, a functor and objects. *)

type item = { sku : string; price : float; mutable count : int }
type change = Add of string * int | Take of string * int | Audit
type problem = Unknown of string | Short of { wanted : int; held : int }

let ( let* ) result next =
  match result with
  | Ok value -> next value
  | Error _ as error -> error

let cents amount = int_of_float (amount *. 100.)
let twice n = 2 * n

let locate (shelves : (string, item) Hashtbl.t) sku =
  match Hashtbl.find_opt shelves sku with
  | Some item ->
    Ok item
  | None ->
    Error (Unknown sku)

let remove item wanted =
  let held = item.count in
  if held < wanted then
    Error (Short { wanted; held })
  else begin
    item.count <- held - wanted;
    let left = item.count in
    Ok (left + held)
  end

let quote ?(discount = 0) ?note ~quantity { sku; price; count } =
  let gross = cents price * quantity in
  let rebate = gross * discount / 100 in
  let label = match note with Some text -> sku ^ text | None -> sku in
  let spare = twice count - quantity in
  Printf.printf "%s %d %d\n" label spare rebate;
  gross - rebate

module Text : sig val blit : string -> int -> bytes -> int -> int -> unit end = struct
  external blit : string -> int -> bytes -> int -> int -> unit = "caml_blit_string" [@@noalloc]
end

let tag ?discount item =
  let width = String.length item.sku - 1 in
  let buffer = Bytes.make 3 '.' in
  Text.blit item.sku 0 buffer 0 width;
  let due = quote ?discount ~quantity:width item in
  Gc.minor ();
  print_bytes buffer;
  due + width + Option.value discount ~default:0

let apply shelves change =
  match change with
  | Add (sku, n) | Take (sku, n) when n <= 0 ->
    Error (Unknown (sku ^ string_of_int n))
  | Add (sku, n) ->
    let* item = locate shelves sku in
    item.count <- item.count + n;
    Ok (quote ~quantity:n item + tag ~discount:5 item + tag item)
  | Take (sku, n) ->
    let* item = locate shelves sku in
    let* sum = remove item n in
    let note = string_of_int sum in
    Ok (quote ~discount:15 ~note ~quantity:n item)
  | Audit ->
    let total = ref 0 in
    Hashtbl.iter
      (fun (sku : string) item ->
        let worth = item.count * cents item.price in
        Gc.minor ();
        total := !total + worth + String.length sku)
      shelves;
    Ok !total

module type LIMIT = sig val most : int end

module Log (Limit : LIMIT) = struct
  let trim (entries : int list) =
    let size = List.length entries in
    let extra = size - Limit.most in
    List.filteri
      (fun i (_ : int) ->
        i >= extra)
      entries

  let push entries entry =
    let entries = entries @ [ entry ] in
    trim entries
end

module Recent = Log (struct let most = 2 end)

class till (opening : int) =
  object (self)
    val mutable takings = opening
    val mutable sales = 0

    method ring amount =
      let before = takings in
      takings <- before + amount;
      sales <- sales + 1;
      self#report (before > 0) amount

    method report busy last =
      let mean = takings / sales in
      Printf.printf "%b %d %d\n" busy mean last
  end

let describe (problem, step) =
  let text =
    match problem with
    | Unknown sku -> "no " ^ sku
    | Short { wanted; held } ->
      let missing = wanted - held in
      string_of_int missing ^ " short"
  in
  Printf.printf "%d: %s\n" step text

let day changes =
  let shelves = Hashtbl.create 4 in
  let stock sku price count =
    let item = { sku; price; count } in
    Hashtbl.replace shelves sku item
  in
  stock "tea" 2.5 10;
  stock "jam" 4.25 3;
  let register = new till 50 in
  let rec go step recent = function
    | [] ->
      recent
    | change :: later ->
      let step = step + 1 in
      match apply shelves change with
      | Ok amount ->
        register#ring amount;
        let recent = Recent.push recent amount in
        go step recent later
      | Error problem ->
        describe (problem, step);
        go step recent later
  in
  let recent = go 0 [] changes in
  let sum = List.fold_left ( + ) 0 recent in
  print_int sum

let () =
  day [ Add ("tea", 2); Take ("jam", 5); Take ("tea", 4); Audit; Take ("oat", 1); Add ("jam", 0); Take ("jam", 1); Audit ]
