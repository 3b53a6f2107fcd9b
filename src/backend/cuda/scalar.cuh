// Complex numbers, and the functions that let one kernel serve them and real ones. For a real `scalar`, each of those
// compiles to what it would be without them.
#pragma once

template <typename T> struct alignas(2 * sizeof(T)) Complex {
    T re, im;

    Complex() = default;
    __device__ Complex(T re, T im = 0) : re(re), im(im) {}
    template <typename U> __device__ Complex(const Complex<U>& other) : re(other.re), im(other.im) {}

    __device__ Complex operator-() const { return {-re, -im}; }
    __device__ bool operator==(Complex other) const { return re == other.re && im == other.im; }
    __device__ bool operator!=(Complex other) const { return !(*this == other); }
    template <typename U> __device__ Complex& operator+=(U other) { return *this = *this + other; }
    template <typename U> __device__ Complex& operator-=(U other) { return *this = *this - other; }
    template <typename U> __device__ Complex& operator*=(U other) { return *this = *this * other; }
};

template <typename T> struct Kinds { typedef T Real; typedef double Wide; };
template <typename T> struct Kinds<Complex<T>> { typedef T Real; typedef Complex<double> Wide; };
// The type of the parts of a `scalar`, and its own kind in double precision.
typedef Kinds<scalar>::Real real;
typedef Kinds<scalar>::Wide wide;
constexpr int PARTS = sizeof(scalar) / sizeof(real);
constexpr bool COMPLEX = PARTS == 2;

// Two real numbers that one instruction loads.
template <typename> struct PairOf { typedef double2 Type; };
template <> struct PairOf<float> { typedef float2 Type; };
typedef PairOf<real>::Type Pair;

#define ARITHMETIC template <typename A, typename B> __device__ Complex<decltype(A() * B())>
ARITHMETIC operator+(Complex<A> a, Complex<B> b) { return {a.re + b.re, a.im + b.im}; }
ARITHMETIC operator-(Complex<A> a, Complex<B> b) { return {a.re - b.re, a.im - b.im}; }
ARITHMETIC operator*(Complex<A> a, Complex<B> b) { return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}; }
#undef ARITHMETIC

// The same with a real operand.
template <typename A, typename B> using Mixture = Complex<decltype(A() * B())>;
#define WITH_REAL(B)                                                                                                \
    template <typename A> __device__ Mixture<A, B> operator+(B b, Complex<A> a) { return {b + a.re, a.im}; }        \
    template <typename A> __device__ Mixture<A, B> operator*(B b, Complex<A> a) { return {b * a.re, b * a.im}; }    \
    template <typename A> __device__ Mixture<A, B> operator*(Complex<A> a, B b) { return b * a; }                   \
    template <typename A> __device__ Mixture<A, B> operator/(Complex<A> a, B b) { return {a.re / b, a.im / b}; }
WITH_REAL(float)
WITH_REAL(double)
#undef WITH_REAL

template <typename T> __device__ T real_part(T value) { return value; }
template <typename T> __device__ T real_part(Complex<T> value) { return value.re; }
template <typename T> __device__ T imaginary_part(T) { return 0; }
template <typename T> __device__ T imaginary_part(Complex<T> value) { return value.im; }

// A real type drops the imaginary part.
template <typename T, typename Part> __device__ T from_parts(Part re, Part im) {
    if constexpr (sizeof(T) == sizeof(typename Kinds<T>::Real)) return re;
    else return T(re, im);
}

template <typename T> __device__ T conjugate_if(bool, T value) { return value; }
template <typename T> __device__ Complex<T> conjugate_if(bool wanted, Complex<T> value) {
    return {value.re, wanted ? -value.im : value.im};
}
template <typename T> __device__ T conjugate(T value) { return conjugate_if(true, value); }

// The real part of conj(a) b, and that of conj(a) a.
template <typename T> __device__ T real_dot(T a, T b) { return a * b; }
template <typename T> __device__ T real_dot(Complex<T> a, Complex<T> b) { return a.re * b.re + a.im * b.im; }
template <typename T> __device__ auto squared(T value) { return real_dot(value, value); }

// sum += a b, in one fused operation for each product of parts.
template <typename T, typename A, typename B> __device__ void add_product(T& sum, A a, B b) { sum += a * b; }
template <typename T, typename A, typename B> __device__ void add_product(Complex<T>& sum, Complex<A> a, Complex<B> b) {
    sum.re += a.re * b.re, sum.re -= a.im * b.im;
    sum.im += a.re * b.im, sum.im += a.im * b.re;
}

template <typename T> __device__ bool isfinite(Complex<T> value) { return isfinite(value.re) && isfinite(value.im); }

// The magnitude, also where its square is out of range.
template <typename T> __device__ double fabs(Complex<T> value) {
    const double square = squared(Complex<double>(value));
    const bool in_range = sizeof(T) == 4 || square > 1e-280 && square < 1e280;
    return in_range ? sqrt(square) : hypot((double)value.re, (double)value.im);
}

// The number over its magnitude. Zero gives 1, or its sign.
template <typename T> __device__ T phase(T value) { return copysign(T(1), value); }
template <typename T> __device__ Complex<T> phase(Complex<T> value) {
    const double size = fabs(value);
    return size == 0 ? Complex<T>(1) : Complex<T>(value / size);
}

template <typename A, typename B> __device__ Complex<decltype(A() * B())> operator/(Complex<A> a, Complex<B> b) {
    return a * conjugate(phase(b)) / fabs(b);
}

// The principal root of a number of about this magnitude.
template <typename T> __device__ Complex<T> root_of(Complex<T> value, T size) {
    const T sum = size + fabs(value.re), scale = rsqrt(2 * sum), large = sum * scale, small = value.im * scale;
    return value.re >= 0 ? Complex<T>(large, small) : Complex<T>(fabs(small), copysign(large, small));
}
template <typename T> __device__ Complex<T> sqrt(Complex<T> value) { return root_of(value, T(fabs(value))); }
template <typename T> __device__ Complex<T> rsqrt(Complex<T> value) { return conjugate(sqrt(value)) / fabs(value); }

#define LOAD(name)                                                             \
    template <typename T> __device__ Complex<T> name(const Complex<T>* at) {   \
        const auto parts = name((const typename PairOf<T>::Type*)at);          \
        return {parts.x, parts.y};                                             \
    }
LOAD(__ldg)
LOAD(__ldcg)
LOAD(__ldcs)
#undef LOAD

#define SHUFFLE(name)                                                                            \
    template <typename T> __device__ Complex<T> name(unsigned mask, Complex<T> value, int lane) { \
        return {name(mask, value.re, lane), name(mask, value.im, lane)};                         \
    }
SHUFFLE(__shfl_sync)
SHUFFLE(__shfl_down_sync)
SHUFFLE(__shfl_xor_sync)
#undef SHUFFLE
