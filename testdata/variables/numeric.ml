(* Loops over arrays and strings, with refs and floats that live in registers. *)

type point = { x : float; y : float }

let square v = v *. v
let middle low high = low + ((high - low) / 2)

let statistics (samples : float array) =
  let n = Array.length samples in
  let sum = ref 0. and peak = ref 0 in
  for i = 0 to n - 1 do
    let sample = samples.(i) in
    sum := !sum +. sample;
    if sample > samples.(!peak) then
      peak := i
  done;
  let mean = !sum /. float n in
  let spread = ref 0. in
  for i = n - 1 downto 0 do
    let gap = samples.(i) -. mean in
    spread := !spread +. square gap
  done;
  let deviation = sqrt (!spread /. float n) in
  Printf.printf "%d %f\n" !peak deviation;
  mean +. deviation

let search (sorted : int array) key =
  let low = ref 0 and high = ref (Array.length sorted) in
  let probes = ref 0 in
  while !low < !high do
    let mid = middle !low !high in
    let found = sorted.(mid) in
    incr probes;
    if found < key then
      low := mid + 1
    else
      high := mid
  done;
  Printf.printf "%d probes\n" !probes;
  !low

let distance a b =
  let rows = String.length a and columns = String.length b in
  let previous = Array.init (columns + 1) Fun.id in
  for i = 1 to rows do
    let diagonal = ref previous.(0) in
    previous.(0) <- i;
    for j = 1 to columns do
      let above = previous.(j) in
      let cost = if a.[i - 1] = b.[j - 1] then 0 else 1 in
      let best = min (above + 1) (!diagonal + cost) in
      previous.(j) <- min best (previous.(j - 1) + 1);
      diagonal := above
    done
  done;
  previous.(columns)

let rec gcd a b =
  if b = 0 then a
  else
    let rest = a mod b in
    gcd b rest

let fibonacci n =
  let a = ref 0 and b = ref 1 in
  for _ = 1 to n do
    let next = !a + !b in
    a := !b;
    b := next
  done;
  !a * 10 + !b

let checksum text =
  let hash = ref 7 in
  String.iteri
    (fun position c ->
      let code = Char.code c in
      let mixed = (!hash lsl 5) + code * (position + 1) in
      let odd = mixed land 1 = 1 in
      hash := mixed land 0xfffff;
      if odd then print_char c)
    text;
  !hash

let clip p limit =
  let { x; y } = p in
  let length = sqrt (square x +. square y) in
  let scale = if length > limit then limit /. length else 1. in
  let low, high = if x < y then (x, y) else (y, x) in
  Gc.minor ();
  let width = (high -. low) *. scale in
  { x = width; y = y *. scale }

let () =
  let level = statistics [| 1.5; 4.; 2.25; 0.5 |] in
  let slot = search [| 2; 3; 5; 7; 11; 13; 17 |] 11 in
  let edits = distance "cart" "art" in
  let common = gcd 84 (slot * 9) in
  let p = clip { x = 3.; y = level } 2. in
  let q = clip { x = 0.5; y = 0.25 } 2. in
  Printf.printf "%d %d %d %d %f\n" edits common (fibonacci 5) (checksum "abc") (p.x +. q.y)
