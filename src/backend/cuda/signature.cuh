// The type traits that signature.rs needs, since NVRTC has no standard library.

template <typename, typename> constexpr bool SAME = false;
template <typename T> constexpr bool SAME<T, T> = true;

template <typename T> constexpr bool IS_INTEGER =
    SAME<T, unsigned char> || SAME<T, unsigned short> || SAME<T, short> || SAME<T, unsigned> || SAME<T, int>
    || SAME<T, usize>;

// Without the qualifiers that do not change a layout.
template <typename T> struct Plain { typedef T Type; };
template <typename T> struct Plain<const T> { typedef T Type; };
template <typename T> struct Plain<T* __restrict__> { typedef T* Type; };

template <typename> struct Pointer;
template <typename T> struct Pointer<T*> {
    typedef typename Plain<T>::Type Element;
    static constexpr bool IS_CONST = !SAME<T, Element>;
};

template <typename> struct Array;
template <typename T, usize COUNT> struct Array<T[COUNT]> {
    typedef T Element;
    static constexpr usize LEN = COUNT;
};

template <typename> constexpr int PARAMETERS = -1;
template <typename... P> constexpr int PARAMETERS<void (*)(P...)> = sizeof...(P);

template <typename, int> struct Parameter;
template <typename First, typename... Rest> struct Parameter<void (*)(First, Rest...), 0> { typedef First Type; };
template <typename First, typename... Rest, int INDEX>
struct Parameter<void (*)(First, Rest...), INDEX> : Parameter<void (*)(Rest...), INDEX - 1> {};
