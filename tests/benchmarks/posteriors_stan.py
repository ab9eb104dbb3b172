"""The eleven posteriors in Stan. Each function returns a program and its data."""

import numpy as np

from tests.benchmarks.posteriors_probkit import centred, kidiq_design, lags, wells_design


def _regression(design, y, parameters, model, outcome="vector[N] y"):
    program = f"""
        data {{ int N; int K; matrix[N, K] X; {outcome}; }}
        parameters {{ {parameters} }}
        model {{ {model} }}"""
    return program, {"N": len(y), "K": design.shape[1], "X": design, "y": y}


def eight_schools(d):
    program = """
        data { int J; vector[J] y; vector[J] sigma; }
        parameters { real mu; real<lower=0> tau; vector[J] z; }
        transformed parameters { vector[J] theta = mu + tau * z; }
        model { mu ~ normal(0, 5); tau ~ cauchy(0, 5); z ~ std_normal(); y ~ normal(theta, sigma); }
    """
    return program, d


def kidiq(d):
    model = "sigma ~ cauchy(0, 2.5); y ~ normal_id_glm(X, 0, beta, sigma);"
    return _regression(
        kidiq_design(d), d["kid_score"], "vector[K] beta; real<lower=0> sigma;", model
    )


def ar_k(d):
    model = """alpha ~ normal(0, 10); beta ~ normal(0, 10); sigma ~ cauchy(0, 2.5);
        y ~ normal_id_glm(X, alpha, beta, sigma);"""
    parameters = "real alpha; vector[K] beta; real<lower=0> sigma;"
    return _regression(lags(d), d["y"][d["K"] :], parameters, model)


def diamonds(d):
    model = """b ~ std_normal(); Intercept ~ student_t(3, 8, 10); sigma ~ student_t(3, 0, 10);
        y ~ normal_id_glm(X, Intercept, b, sigma);"""
    parameters = "vector[K] b; real Intercept; real<lower=0> sigma;"
    return _regression(centred(d), d["Y"], parameters, model)


def gauss_mix(d):
    program = """
        data { int N; vector[N] y; }
        parameters { ordered[2] mu; vector<lower=0>[2] sigma; real<lower=0, upper=1> theta; }
        model {
          mu ~ normal(0, 2); sigma ~ normal(0, 2); theta ~ beta(5, 5);
          for (n in 1:N)
            target += log_mix(theta, normal_lpdf(y[n] | mu[1], sigma[1]),
                              normal_lpdf(y[n] | mu[2], sigma[2]));
        }"""
    return program, d


def garch(d):
    program = """
        data { int T; vector[T] y; real sigma1; }
        parameters {
          real mu; real<lower=0> alpha0; real<lower=0, upper=1> alpha1;
          real<lower=0, upper=1 - alpha1> beta1;
        }
        model {
          vector[T] v;
          v[1] = square(sigma1);
          for (t in 2:T) v[t] = alpha0 + alpha1 * square(y[t - 1] - mu) + beta1 * v[t - 1];
          y ~ normal(mu, sqrt(v));
        }"""
    return program, d


def gp_poisson(d):
    program = """
        data { int N; array[N] real x; array[N] int k; }
        parameters { real<lower=0> rho; real<lower=0> alpha; vector[N] z; }
        transformed parameters {
          vector[N] f = cholesky_decompose(add_diag(gp_exp_quad_cov(x, alpha, rho), 1e-10)) * z;
        }
        model { rho ~ gamma(25, 4); alpha ~ normal(0, 2); z ~ std_normal(); k ~ poisson_log(f); }
    """
    return program, {"N": d["N"], "x": d["x"] * 1.0, "k": d["k"]}


def hmm(d):
    program = """
        data { int N; vector[N] y; }
        parameters { simplex[2] theta1; simplex[2] theta2; positive_ordered[2] mu; }
        model {
          vector[2] from1 = log(theta1);
          vector[2] from2 = log(theta2);
          vector[2] a = -0.5 * square(y[1] - mu);
          mu ~ normal([3, 10]', 1);
          for (t in 2:N) {
            vector[2] b;
            for (j in 1:2)
              b[j] = log_sum_exp(a[1] + from1[j], a[2] + from2[j]) - 0.5 * square(y[t] - mu[j]);
            a = b;
          }
          target += log_sum_exp(a);
        }"""
    return program, {"N": d["N"], "y": d["y"]}


def radon(d):
    program = """
        data { int N; int J; array[N] int county; matrix[N, 2] X; vector[N] y; }
        parameters { real m; vector[2] b; real<lower=0> sa; real<lower=0> sy; vector[J] z; }
        model {
          m ~ normal(0, 10); b ~ normal(0, 10); sa ~ std_normal(); sy ~ std_normal();
          z ~ std_normal();
          y ~ normal_id_glm(X, (m + sa * z)[county], b, sy);
        }"""
    design = np.column_stack([d["log_uppm"], d["floor_measure"]])
    return program, {
        "N": d["N"],
        "J": d["J"],
        "county": d["county_idx"],
        "X": design,
        "y": d["log_radon"],
    }


def irt(d):
    program = """
        data { int I; int J; array[I, J] int y; }
        parameters {
          real<lower=0> st; real<lower=0> sa; real<lower=0> sb; real mb;
          vector[J] theta; vector<lower=0>[I] a; vector[I] b;
        }
        model {
          st ~ cauchy(0, 2); sa ~ cauchy(0, 2); sb ~ cauchy(0, 2); mb ~ normal(0, 5);
          theta ~ normal(0, st); a ~ lognormal(0, sa); b ~ normal(mb, sb);
          for (i in 1:I) y[i] ~ bernoulli_logit(a[i] * (theta - b[i]));
        }"""
    return program, d


def wells(d):
    model = "y ~ bernoulli_logit_glm(X, 0, beta);"
    return _regression(wells_design(d), d["switched"], "vector[K] beta;", model, "array[N] int y")
