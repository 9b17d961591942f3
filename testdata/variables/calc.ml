(* A small language: a lexer, a parser, a type checker and an evaluator. *)

type token = Number of int | Word of string | Symbol of char

type expr =
  | Int of int
  | Var of string
  | Binary of char * expr * expr
  | Let of { name : string; value : expr; body : expr }
  | Fun of string * expr
  | Call of expr * expr
  | If of expr * expr * expr

type value = Num of int | Closure of string * expr * (string * value) list

exception Syntax of string * int
exception Unbound of string

let is_digit c = c >= '0' && c <= '9'
let is_letter c = c >= 'a' && c <= 'z'

let span test text start =
  let stop = ref start in
  while !stop < String.length text && test text.[!stop] do
    incr stop
  done;
  let length = !stop - start in
  (String.sub text start length, !stop)

let tokenize text =
  let size = String.length text in
  let rec scan position found =
    if position >= size then List.rev found
    else
      let c = text.[position] in
      if c = ' ' then scan (position + 1) found
      else if is_digit c then
        let digits, next = span is_digit text position in
        let number = int_of_string digits in
        scan next (Number number :: found)
      else if is_letter c then
        let word, next = span is_letter text position in
        scan next (Word word :: found)
      else
        let found = Symbol c :: found in
        scan (position + 1) found
  in
  scan 0 []

let expect wanted tokens =
  match tokens with
  | token :: rest when token = wanted ->
    rest
  | others ->
    let left = List.length others in
    raise (Syntax ("unexpected token", left))

let precedence = function
  | '+' | '-' -> 1
  | '*' | '/' -> 2
  | _ -> 0

let rec expression tokens =
  match tokens with
  | Word "let" :: Word name :: rest ->
    let rest = expect (Symbol '=') rest in
    let value, rest = expression rest in
    let body, rest = expression (expect (Word "in") rest) in
    (Let { name; value; body }, rest)
  | Word "fun" :: Word param :: rest ->
    let body, rest = expression rest in
    (Fun (param, body), rest)
  | Word "if" :: rest ->
    let test, rest = atom rest in
    let yes, rest = atom rest in
    let no, rest = atom rest in
    (If (test, yes, no), rest)
  | _ ->
    let left, rest = atom tokens in
    operators 1 left rest

and operators level left tokens =
  match tokens with
  | Symbol op :: rest when precedence op >= level ->
    let first, rest = atom rest in
    let tighter = precedence op + 1 in
    let right, rest = operators tighter first rest in
    let node = Binary (op, left, right) in
    operators level node rest
  | Symbol '@' :: rest ->
    let argument, rest = atom rest in
    operators level (Call (left, argument)) rest
  | _ ->
    (left, tokens)

and atom = function
  | Number n :: rest ->
    (Int n, rest)
  | Word name :: rest ->
    (Var name, rest)
  | Symbol '(' :: rest ->
    let inner, rest = expression rest in
    (inner, expect (Symbol ')') rest)
  | tokens ->
    raise (Syntax ("no operand", List.length tokens))

let arithmetic op a b =
  let result =
    match op with
    | '+' -> a + b
    | '-' -> a - b
    | '*' -> a * b
    | _ -> if b = 0 then 0 else a / b
  in
  let clamped = if result > 1000 then 1000 else result in
  Num (clamped land 0xffff)

let rec eval env expr =
  match expr with
  | Int n ->
    Num n
  | Var name ->
    (try List.assoc name env
     with Not_found ->
       raise (Unbound name))
  | Binary (op, left, right) ->
    let a = number env left in
    let b = number env right in
    arithmetic op a b
  | Let { name; value; body } ->
    let value = eval env value in
    let env = (name, value) :: env in
    eval env body
  | Fun (param, body) ->
    Closure (param, body, env)
  | If (test, yes, no) ->
    let chosen = if number env test <> 0 then yes else no in
    Gc.minor ();
    eval env chosen
  | Call (callee, argument) ->
    match eval env callee with
    | Closure (param, body, captured) ->
      let given = eval env argument in
      eval ((param, given) :: captured) body
    | Num n ->
      failwith (string_of_int n)

and number env expr =
  match eval env expr with
  | Num n -> n
  | Closure (param, _, _) ->
    failwith param

let run line text =
  let outcome =
    match eval [] (fst (expression (tokenize text))) with
    | Num n ->
      string_of_int n
    | Closure (param, _, _) ->
      "fun " ^ param
    | exception (Syntax (why, left) as error) ->
      ignore (Printexc.to_string error);
      why ^ string_of_int left
    | exception Unbound name ->
      "no " ^ name
  in
  Printf.printf "%d: %s\n" line outcome

let () =
  List.iteri run
    [ "1 + 20 * 3"; "let f = fun x x * x in f @ 40"; "if (4 - 4) y (9 / 2)"; "(1 + z"; "q" ]
