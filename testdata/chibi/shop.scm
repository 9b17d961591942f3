;; Prints each sample as write does, and the heap's own statistics. Then it waits in C.
(import (scheme base) (scheme write) (srfi 18) (chibi heap-stats) (scheme process-context) (only (chibi) load))
(load (cadr (command-line)))

(define-record-type Session (make-session user page-count) session? (user user) (page-count page-count))

(define samples
  (list 42 -7 1.5 1e21 1e-7 (/ 1. 3) (expt 7 40) (- (expt 2 70)) 3/4 1-2i (/ 0. 0.)
        #t #f '() #\a #\space #\x3bb "tea" "tab\t \"quoted\" \x1b; λ" 'short 'a-much-longer-symbol-than-fits '|two words|
        '(1 (2 3) . 4) #(1 "two" (3)) #u8(0 1 255) car))
(define current-session (make-session "ada" 3))
(define page-cache (make-vector 1000))
(do ((i 0 (+ i 1))) ((= i 1000)) (vector-set! page-cache i (make-string 2000 #\x)))

(define lock (make-mutex))
(define (wait-for-lock n)
  (mutex-lock! lock)
  n)

(define (say key value)
  (display key) (display " ") (write value) (newline))

(define (handle request)
  (for-each (lambda (sample) (say "sample" sample)) samples)
  (for-each (lambda (row) (say (car row) (cdr row))) (heap-stats))
  (flush-output-port)
  (hold request)
  request)

(mutex-lock! lock)
(do ((i 0 (+ i 1))) ((= i 3)) (thread-start! (make-thread (lambda () (list (wait-for-lock i))))))
(thread-yield!)
(thread-yield!)
(thread-yield!)
(list (through-c (lambda () (list (handle "GET /")))))
