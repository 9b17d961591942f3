(* As in marked.ml, each record starts with the name of its type. These are held only by
   closures that methods have made, and by the objects in those. *)
type a = { a : string; an : int }
type b = { b : string; bn : int }
type c = { c : string; cn : int }

let keep = Sys.opaque_identity
let mark name = String.concat "" [ "mark:"; name ]
let a () = keep { a = mark "Methods.a"; an = 0 }
let b () = keep { b = mark "Methods.b"; bn = 0 }
let c () = keep { c = mark "Methods.c"; cn = 0 }
let kept : Obj.t list ref = ref []
let[@inline never] hide v = kept := Obj.repr v :: !kept
let[@inline never] use v = ignore (keep v)

class parent (given : a) =
  let made = b () in
  object (self)
    val mutable own = c ()
    method plain = let x = a () and y = b () in hide (fun () -> use (x, y))
    method variable = let x = a () in hide (fun () -> use (x, own))
    method parameter = let x = c () in hide (fun () -> use (x, given, made))
    method public = let x = b () in hide (fun () -> use x; self#plain)
    method private secret = use own
    method hidden = let x = b () in hide (fun () -> self#secret; use x)
    method assign (y : c) = let x = a () in hide (fun () -> own <- y; use x)
    method copy = let x = a () in hide (fun () -> use x; {<own = c ()>})
    method loop = let x = a () in let rec go n = if n = 0 then use (x, own) else go (n - 1) in hide go
    method later = let x = b () in hide (lazy (use (x, own); 1))
    initializer let x = c () in hide (fun () -> use (x, own, given))
  end

class heir (first : c) =
  object
    inherit parent (a ()) as super
    val more = a ()
    method! plain = let x = c () in hide (fun () -> super#plain; use (x, more, own, first))
  end

class ['v] cell (v : 'v) =
  object
    val mutable items = [ v ]
    method items = items
    method push (x : 'v) = hide (fun () -> items <- x :: items)
  end

let immediate (p : a) (q : b) =
  object (self)
    val v = c ()
    method first = let x = c () in hide (fun () -> use (x, p, q, v))
    method second (z : b) = hide (fun () -> use (z, q); self#first)
  end

let[@inline never] make () =
  let o = new parent (a ()) in
  o#plain; o#variable; o#parameter; o#public; o#hidden; o#assign (c ()); o#copy; o#loop; o#later;
  (new heir (c ()))#plain;
  let local = immediate (a ()) (b ()) in
  local#first;
  local#second (b ());
  let cell = new cell (a ()) in
  cell#push (a ());
  hide (fun () -> use cell)

let () =
  make ();
  Gc.full_major ();
  print_endline "ready";
  ignore (read_line ())
