#pragma once

// The marks by which a source declares ops and primitives. cmake/declare.py reads them before each build.

/// Precedes a function in `tahr::ops::definitions`, whose name, parameters, defaults and comment are the op's. The
/// function meets no symbolic tensor. The public function, its header, its layer and its Python function are
/// derived from it. Defaults are literals, and `{}` is None. The optional text has these entries:
///
///   alias=a,b   Further names of the function.
///   class=Name  Keras's class for the op, if that isn't the function's name in camel case.
///   was=A,B     Further classes that files may name.
///   module=m    As TAHR_KERAS_MODULE, for this op alone.
///   keras=none  Keras has no class that can stand for it in a file.
///   call=p,q    Plain parameters that Keras's class takes in its call, and not in its config.
///   config=p    Tensors that Keras's class takes in its config.
///   none=p      Defaults that are None everywhere but in C++.
///   pack=p      A list that Python takes as `*p`.
///   keywords=p  A dictionary that Python takes as `**p`.
#define TAHR_OP(...)

/// The module of `keras.src.ops` that has the classes of the ops that follow. It is "numpy" at the start of a file,
/// and "tahr" for ops that Keras has no class for.
#define TAHR_KERAS_MODULE(name)

/// Precedes the braces of a `Primitive`, and adds `Op::name`.
#define TAHR_PRIMITIVE(name)                 \
  extern const Primitive k##name##Primitive; \
  const Primitive k##name##Primitive
