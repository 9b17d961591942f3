(* Builds random values from a seed, and describes each through Obj. *)

external address : 'a -> nativeint = "kinds_address"

let int64 () =
  let bits shift = Int64.shift_left (Int64.of_int (Random.bits ())) shift in
  Int64.(logxor (bits 34) (logxor (bits 17) (bits 0)))

let pick choices = choices.(Random.int (Array.length choices))

let float () =
  if Random.bool () then Int64.float_of_bits (int64 ())
  else pick [| 0.; -0.; 1.; 0.1; 1e15; 1e-5; 123456789.; nan; infinity; neg_infinity; 5e-324 |]

let string () =
  let length = pick [| Random.int 17; Random.int 17; Random.int 3000 |] in
  if Random.bool () then String.init length (fun _ -> Char.chr (Random.int 256))
  else String.concat "" (List.init (length / 2) (fun _ -> pick [| "a"; "\""; "\\"; "\000"; "\xc3\xa9"; "\xe2\x80\xae" |]))

let earlier = ref (Obj.repr 0)

let rec value depth =
  let v =
    match Random.int (if depth = 0 then 8 else 14) with
    | 0 -> Obj.repr (Int64.to_int (int64 ()))
    | 1 -> Obj.repr (pick [| 0; -1; max_int; min_int |])
    | 2 -> Obj.repr (string ())
    | 3 -> Obj.repr (float ())
    | 4 -> Obj.repr (Array.init (Random.int 5) (fun _ -> float ()))
    | 5 -> pick [| Obj.repr (int64 ()); Obj.repr (Int64.to_int32 (int64 ())); Obj.repr (Int64.to_nativeint (int64 ())) |]
    | 6 -> Obj.new_block (Random.int 244) 0
    | 7 -> !earlier
    | 8 -> Obj.repr (List.init (Random.int 6) (fun _ -> value (depth - 1)))
    | 9 -> block 0 (250 + Random.int 20) (fun () -> Obj.repr (Random.int 100))
    | _ -> block (Random.int 244) (1 + Random.int 4) (fun () -> value (depth - 1))
  in
  if depth <= 1 then earlier := v;
  v

and block tag size field =
  let b = Obj.new_block tag size in
  for i = 0 to size - 1 do Obj.set_field b i (field ()) done;
  b

let describe_float out f =
  if f <> f then Buffer.add_string out "nan " else Printf.bprintf out "f%Lx " (Int64.bits_of_float f)

let same_operations v sample = Obj.field v 0 == Obj.field (Obj.repr sample) 0

let rec describe out v =
  let tag = Obj.tag v in
  if Obj.is_int v then Printf.bprintf out "%d " (Obj.obj v)
  else begin
    Printf.bprintf out "(%d/%d " tag (Obj.size v);
    if tag = Obj.string_tag then begin
      String.iter (fun c -> Printf.bprintf out "%02x" (Char.code c)) (Obj.obj v);
      Buffer.add_char out ' '
    end
    else if tag = Obj.double_tag then describe_float out (Obj.obj v)
    else if tag = Obj.double_array_tag then Array.iter (describe_float out) (Obj.obj v)
    else if tag <> Obj.custom_tag then for i = 0 to Obj.size v - 1 do describe out (Obj.field v i) done
    else if same_operations v 0l then Printf.bprintf out "%ldl " (Obj.obj v)
    else if same_operations v 0L then Printf.bprintf out "%LdL " (Obj.obj v)
    else Printf.bprintf out "%ndn " (Obj.obj v);
    Buffer.add_string out ") "
  end

let () =
  Random.init (int_of_string Sys.argv.(1));
  let count = int_of_string Sys.argv.(2) in
  let values = Array.make count (Obj.repr 0) in
  for i = 0 to count - 1 do
    values.(i) <- value 4;
    let out = Buffer.create 64 in
    describe out values.(i);
    Printf.printf "value %s\n" (Buffer.contents out)
  done;
  (* The last few are left in the minor heap. The array is too large ever to have been there. *)
  Printf.printf "values 0x%nx\nready\n%!" (address values);
  ignore (input_char stdin);
  ignore (Sys.opaque_identity values)
